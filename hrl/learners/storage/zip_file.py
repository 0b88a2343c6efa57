"""The zip file of a saved learner: its format, its migrations, and reading and writing it.

It is laid out as Stable-Baselines3's is, so `load_from_zip_file` reads it. Its entry `data` holds
the learner's attributes, as JSON where that is exact and else as pickles, and `format_version`.
"""

import base64
import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from stable_baselines3.common.save_util import load_from_zip_file, open_path, save_to_zip_file

from hrl.errors import InputError
from hrl.learners.storage.pickling import STORED_NAMES, from_pickle, to_pickle
from hrl.networks.devices import choose_device
from hrl.runtime.formats import Document, Format

File = str | PathLike[str] | io.BufferedIOBase

_PICKLE = ":serialized:"  # the key under which Stable-Baselines3 looks for one

# From stored name to private attribute. A public attribute is stored under its own name.
_PRIVATE_ATTRIBUTES = {
    "total_timesteps": "_total_timesteps",
    "planned_timesteps": "_planned_timesteps",
    "progress_remaining": "_current_progress_remaining",
    "n_updates": "_n_updates",
    "episodes": "_episode_num",
    "episodes_per_round": "_episodes_per_round",
    "stats_window_size": "_stats_window_size",
    "last_obs": "_last_obs",
    "last_episode_starts": "_last_episode_starts",
    "policy_settings": "_policy_settings",
}


def _from_version_1(document: Document) -> Document:
    """Rename the private attributes, and add the settings that 1.0.0 had built in."""
    renamed = {
        "_total_timesteps": "total_timesteps",
        "_planned_timesteps": "planned_timesteps",
        "_current_progress_remaining": "progress_remaining",
        "_n_updates": "n_updates",
        "_episode_num": "episodes",
        "_stats_window_size": "stats_window_size",
        "_last_obs": "last_obs",
        "_last_episode_starts": "last_episode_starts",
        "_cloning_weight": "lasting_weight",
    }
    dropped = {"lr_schedule", "start_time", "replay_buffer", "explorer", "_rng", "_tally"}
    dropped |= {"_states", "_expert", "_num_timesteps_at_start", "_last_original_obs"}
    data = {renamed.get(k, k): value for k, value in document["data"].items() if k not in dropped}
    policy: dict[str, Any] = {
        "encoder": "auto",
        "hidden": [64, 64],
        "item_hidden": [32, 32],
        "memory": 0,
        "ordered": False,
        "net_arch": None,
        "activation_fn": None,
        "ortho_init": True,
        "features_extractor_class": None,
        "features_extractor_kwargs": None,
        "normalize_images": True,
        "optimizer_class": None,
        "optimizer_kwargs": None,
    }
    if "n_epochs" in data:
        data = {"clip_range_vf": None, "normalize_advantage": True, "target_kl": None} | data
        policy |= {"log_std_init": 0.0, "share_features_extractor": False}
    else:
        data = {"target_update_interval": None} | data
        policy |= {"temperature": 1.0}
    ignored_then = {"use_sde": False, "sde_sample_freq": -1}
    added = {"episodes_per_round": None, "policy_settings": policy}
    return document | {"data": data | ignored_then | added}


LEARNER_FORMAT = Format("a saved learner", (_from_version_1,))


class SavedLearner(NamedTuple):
    """The contents of a saved learner's file.

    Attributes:
        attributes: by their names on a learner of today.
        parameters: the state dicts, as `get_parameters` gives them.
        variables: the single tensors that a subclass names in `_get_torch_save_params`.
    """

    attributes: dict[str, Any]
    parameters: dict[str, Any]
    variables: dict[str, Any]


def write_learner(
    file: File, attributes: Mapping[str, Any], parameters: Any, variables: Any
) -> None:
    """Write a learner's file in the present format. The arguments are `SavedLearner`'s fields."""
    stored_names = {attribute: name for name, attribute in _PRIVATE_ATTRIBUTES.items()}
    data = {stored_names.get(k, k): _encode(k, value) for k, value in attributes.items()}
    data["format_version"] = LEARNER_FORMAT.version
    save_to_zip_file(_as_sb3_path(file), data, parameters, variables)


def read_learner(
    file: File,
    custom_objects: Mapping[str, Any] | None = None,
    print_system_info: bool = False,
) -> SavedLearner:
    """The learner in a file of any version. `custom_objects` replace attributes, unread."""
    document, given = _read_document(file, print_system_info), custom_objects or {}
    attributes = {}
    for name, stored in document["data"].items():
        attribute = _PRIVATE_ATTRIBUTES.get(name, name)
        replacements = [given[key] for key in (name, attribute) if key in given]
        attributes[attribute] = replacements[0] if replacements else _decode(name, stored)
    return SavedLearner(attributes, document["parameters"], document["variables"])


def read_parameters(file: File) -> dict[str, Any]:
    """The state dicts alone. None of the learner's attributes is unpickled."""
    return _read_document(file)["parameters"]


def is_saved_learner(file: File) -> bool:
    """Whether a zip of a Stable-Baselines3 algorithm is from one of our learners."""
    return _is_ours(_read_data(file))


def load_policy(file: File, device: torch.device | str = "auto") -> Any:
    """The `OptionsPolicy` of a saved learner, without building the learner."""
    attributes, parameters, _ = read_learner(file)
    names = ("policy_class", "policy_kwargs", "_policy_settings")
    kind, given, stored = (attributes[name] for name in names)
    spaces = attributes["observation_space"], attributes["action_space"]
    policy = kind(*spaces, lambda _: 0.0, **policy_arguments(kind, given, stored))
    policy.load_state_dict(parameters["policy"])
    return policy.to(choose_device(device, policy))


def policy_arguments(
    policy_class: Any, policy_kwargs: Mapping[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """A policy's keyword arguments: `policy_kwargs`, and for the rest the `stored` settings.

    The stored ones take the place of today's defaults. A user's subclass has a constructor of its
    own, so it gets `policy_kwargs` alone.
    """
    return {**(stored if policy_class in STORED_NAMES else {}), **policy_kwargs}


def write_pickle(file: File, value: Any) -> None:
    """Write `value`, such as a replay buffer, as a pickle with stored class names."""
    data = to_pickle(value)
    with _opened(file, "w", "pkl") as opened:
        opened.write(data)


def read_pickle(file: File) -> Any:
    """The value that `write_pickle` wrote."""
    with _opened(file, "r", "pkl") as opened:
        return _unpickle(opened.read(), f"cannot read {file}")


def _read_document(file: File, print_system_info: bool = False) -> Document:
    """A file's contents, migrated to the present version. Its pickles are still encoded.

    Its tensors are on the CPU, wherever they were saved.
    """
    data = _read_data(file)
    if not _is_ours(data):
        raise InputError(
            f"{file} was not saved by OptionsPPO, OptionsDQN or OptionsSAC; "
            "load it with its own algorithm"
        )
    version = data.pop("format_version", 1)
    _, parameters, variables = load_from_zip_file(
        _as_sb3_path(file), load_data=False, device="cpu", print_system_info=print_system_info
    )
    document = {"data": data, "parameters": parameters, "variables": variables or {}}
    return LEARNER_FORMAT.upgrade(document, version)


def _read_data(file: File) -> dict[str, Any]:
    try:
        with _opened(file, "r", "zip") as opened, zipfile.ZipFile(opened) as archive:
            return json.loads(archive.read("data"))
    except (zipfile.BadZipFile, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"{file} is not the zip file of a saved model: {error}") from error


def _is_ours(data: Mapping[str, Any]) -> bool:
    return "format_version" in data or "num_ticks" in data  # version 1 had no number


def _as_sb3_path(file: File) -> Any:
    return Path(file) if isinstance(file, str | PathLike) else file


def _opened(file: File, mode: str, suffix: str) -> AbstractContextManager[Any]:
    """Opens a path as Stable-Baselines3 does. A file that is given open stays open."""
    opened = open_path(_as_sb3_path(file), mode, suffix=suffix)
    return nullcontext(opened) if opened is file else opened


def _encode(name: str, value: Any) -> Any:
    """An attribute as JSON if that restores it exactly, and otherwise as a pickle in Base64."""
    with suppress(TypeError, ValueError):
        if json.loads(json.dumps(value)) == value:
            return value
    try:
        return {_PICKLE: base64.b64encode(to_pickle(value)).decode()}
    except Exception as error:
        raise InputError(f"cannot save {name}: {error!r}; name it in exclude") from error


def _decode(name: str, stored: Any) -> Any:
    if not isinstance(stored, dict) or _PICKLE not in stored:
        return stored
    problem = f"cannot read the saved {name}, so give one in custom_objects"
    return _unpickle(base64.b64decode(stored[_PICKLE]), problem)


def _unpickle(data: bytes, problem: str) -> Any:
    try:
        return from_pickle(data)
    except Exception as error:
        raise InputError(f"{problem}: {error!r}") from error
