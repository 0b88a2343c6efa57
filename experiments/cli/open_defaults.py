"""Settling `smooth` and `deterministic`, whose defaults depend on what a command is given."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from experiments.config.allowed import OWN_TARGETS
from experiments.runs.files import read_run
from hrl.errors import InputError
from hrl.settings.planners import VelocitySettings

_RUNS = ("init", "discriminator.run", "planner.from")  # the keys that take parts of a run
_PICKLES = ("model", "discriminator.net")
_KEYS_OF_PARTS = {"planner": ("smooth", "changes_mps2"), "env.observer": ("motion",)}


def settle_open_defaults(composed: DictConfig) -> None:
    """Give those two keys a value if they are null, as `Config` describes it."""
    at = partial(OmegaConf.select, composed)
    if composed.smooth is None:
        composed.smooth = "observer" in composed.env and not any(_needs_no_ramps(composed))
        for place, keys in _KEYS_OF_PARTS.items():
            if _is_the_users(node := at(place)) and node.get(keys[0]) is False:
                with open_dict(node):  # its constructor need not know of ramps
                    for key in keys:
                        node.pop(key, None)
    if at("planner.smooth") is True and "observer" in composed.env and not composed.smooth:
        raise InputError(
            "give smooth=true and not planner.smooth, so that the policy sees its motion"
        )
    if (reserves := at("planner._target_") == "planners.TrafficPlanner") and not composed.smooth:
        raise InputError("planner=reservations has only smooth options, so it needs smooth=true")
    if composed.deterministic is None:
        is_unchecked_learned = at("planner.size") is not None and at("planner.shield") is None
        has_ramps = reserves or (at("planner.smooth") is True and not is_unchecked_learned)
        is_ppo = at("learner._target_") == "hrl.learners.OptionsPPO" and composed.model is None
        composed.deterministic = not (has_ramps and is_ppo and at("policy.ordered") is None)


def _is_the_users(node: Any) -> bool:
    return isinstance(node, DictConfig) and node.get("_target_") not in (None, *OWN_TARGETS)


def _needs_no_ramps(composed: DictConfig) -> Iterator[bool]:
    """Whether each thing that the command is given was made for constant accelerations."""
    at = partial(OmegaConf.select, composed)
    yield from (isinstance(at(key), str) for key in _PICKLES)
    yield from (_is_the_users(at(place)) for place in _KEYS_OF_PARTS)
    for key in "targets_mps", "relative", "fallback":
        usual = getattr(VelocitySettings, key)
        yield at(f"planner.{key}", default=usual) != usual
    for key in _RUNS:
        if isinstance(folder := at(key), str):
            with suppress(InputError):  # whatever opens the run says what is wrong with it
                yield not read_run(Path(folder).expanduser()).config["smooth"]
    if composed.demos is not None:
        with suppress(InputError):
            yield _lack_motion(Path(composed.demos).expanduser(), composed.env.observer)


def _lack_motion(demos: Path, observer: DictConfig) -> bool:
    """Whether stored observations have the size that the observer gives without `motion`."""
    # These take a while to import, and most commands have no use for them.
    from hrl.demonstrations import formats
    from hrl.driving import Observer

    (plain,) = Observer(observer.form, neighbours=observer.neighbours).space.shape
    sizes = {getattr(one.obs, "shape", ())[1:] for one in formats.read(demos)}
    return sizes == {(plain + len(observer.features),)}
