import gc
import multiprocessing
import os
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from hrl.driving.recordings import synthetic_roundabout

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Tests run side by side, and a library's threads spin while they wait for a busy core. The variable
# holds for subprocesses and for libraries that load later, and the call for those that have.
os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)
gc.set_threshold(50_000)  # as the `hrl` script does, since frequent collections are slow
# Or every worker of a vector env would spend seconds on these imports.
multiprocessing.set_forkserver_preload(["stable_baselines3", "numba"])
# No library may reach out of this machine.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
_CACHE = tempfile.TemporaryDirectory()
os.environ["HRL_CACHE"] = _CACHE.name
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


def pytest_configure(config):
    """Only `pytest -m cuda` sees a GPU. Otherwise every device is the CPU, also in subprocesses."""
    config.addinivalue_line("markers", "cuda: needs a CUDA GPU, and runs only with `-m cuda`")
    if config.option.markexpr != "cuda":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # CUDA reads it at its first use, not on import


def pytest_runtest_setup(item):
    torch.set_num_threads(1)  # a command with `threads=` changes it for the whole process
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU, and `pytest -m cuda`")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    """A test that takes this runs on the CPU, and again on CUDA."""
    return request.param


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
