import gc
import multiprocessing
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from hrl.driving.recordings import synthetic_roundabout

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
torch.set_num_threads(1)
gc.set_threshold(50_000)  # as the `hrl` script does, since frequent collections are slow
# Or every worker of a vector env would spend seconds on these imports.
multiprocessing.set_forkserver_preload(["stable_baselines3", "numba"])
# No library may reach out of this machine.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("HRL_DATA"):
        pytest.skip("needs real recordings: set HRL_DATA to their folder")
    return Path(os.environ["HRL_DATA"]).absolute()


@pytest.fixture(scope="session")
def ft(data):
    return data / "interaction/recorded_trackfiles/DR_USA_Roundabout_FT"


@pytest.fixture(scope="session")
def roundabout():
    return synthetic_roundabout(seed=1, seconds=90)
