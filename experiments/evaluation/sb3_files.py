"""Loading Stable-Baselines3's saved models and `VecNormalize` statistics. Both are pickles."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from hrl.errors import InputError
from hrl.learners.storage.zip_file import is_saved_learner, load_policy
from hrl.rollouts.sb3_models import was_normalized

_ADVICE = "give vec_normalize=FILE, or vec_normalize=false if it observes the env as it is"


def load_saved_model(
    file: Path, device: torch.device, statistics: str | bool | None
) -> tuple[Any, VecNormalize | None]:
    """Load the policy that an algorithm's `save` wrote, and the normaliser of its observations.

    Args:
        file: the zip, whose suffix may be left out.
        device: the torch device for the policy.
        statistics: a file from `VecNormalize.save`, or False for none. None looks beside `file`,
            and so does True, which also insists on finding one.
    """
    try:
        if is_saved_learner(file):
            if statistics:
                raise InputError("it is a learner of hrl's, which takes no vec_normalize=")
            return load_policy(file, device), None
        data: Any
        data, weights, _ = load_from_zip_file(file, device=device)
        settings = {key: v for key, v in data["policy_kwargs"].items() if key != "device"}
        if data.get("use_sde"):  # on-policy algorithms keep it apart
            settings["use_sde"] = True
        spaces = data["observation_space"], data["action_space"]
        policy = data["policy_class"](*spaces, lambda _: 0.0, **settings).to(device)
        policy.load_state_dict(weights["policy"])
    except (
        *(OSError, ValueError, KeyError, TypeError, RuntimeError),
        *(ImportError, AttributeError, pickle.UnpicklingError),
    ) as error:
        raise InputError(f"cannot load {file} as a Stable-Baselines3 model: {error}") from error
    if data.get("use_sde"):
        policy.reset_noise()  # it was drawn before the weights came
    if statistics is False:
        return policy, None
    is_named = isinstance(statistics, str)
    found = Path(str(statistics)) if is_named else _statistics_file(file, data, bool(statistics))
    return policy, None if found is None else _read_statistics(found)


def _statistics_file(model: Path, data: Mapping[str, Any], is_needed: bool) -> Path | None:
    """Find the statistics that belong to `model`. Raise if they are missing or in doubt."""
    is_normalized = is_needed or was_normalized(data)
    if is_normalized is False:
        return None
    folder, name = model.parent, model.name.removesuffix(".zip")
    zoo_settings = list(folder.glob("*/config.yml"))
    its_own = [
        folder / re.sub(r"(_\d+_steps)?$", r"_vecnormalize\1.pkl", name, count=1),
        folder / name / "vecnormalize.pkl",
        *(one.with_name("vecnormalize.pkl") for one in zoo_settings if len(zoo_settings) == 1),
    ]
    if found := next((one for one in its_own if one.is_file()), None):
        return found
    unnamed = [folder / one for one in ("vecnormalize.pkl", "vec_normalize.pkl")]
    unnamed = [one for one in unnamed if one.is_file()]
    if is_normalized and len(unnamed) == 1:
        return unnamed[0]
    if len(unnamed) == 1 and _repeats_last_observation(_read_statistics(unnamed[0]), data):
        return unnamed[0]
    if unnamed:
        raise InputError(f"cannot tell whether {unnamed[0]} belongs to {model}; {_ADVICE}")
    if is_normalized:
        raise InputError(
            f"{model} was trained under VecNormalize, but there is no {its_own[0]}; {_ADVICE}"
        )
    return None


def _repeats_last_observation(normalizer: VecNormalize, data: Mapping[str, Any]) -> bool:
    """Whether these statistics turn an off-policy model's last observation into what it saw."""
    if (original := data.get("_last_original_obs")) is None:
        return False
    if normalizer.observation_space != data["observation_space"]:
        return False
    return data_equivalence(normalizer.normalize_obs(original), data["_last_obs"])


def _read_statistics(file: Path) -> VecNormalize:
    try:
        normalizer = pickle.loads(file.read_bytes())
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"cannot load {file} as VecNormalize statistics: {error}") from error
    if not isinstance(normalizer, VecNormalize):
        raise InputError(f"expected a VecNormalize in {file}, got a {type(normalizer).__name__}")
    return normalizer
