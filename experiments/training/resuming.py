"""The settings with which a training goes on, and the check that it is the same training.

A run keeps the settings that it was made with. Only what the command itself names is compared
with them, so a default that has changed since does not stand in the way.
"""

import copy
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from experiments import console
from experiments.config.keys import ABSENT, INCIDENTAL, PATHS, get, is_under, leaves, put
from experiments.config.overrides import Overrides
from experiments.runs.files import StoredRun
from experiments.runs.trust import check_buildable
from experiments.tasks.data.splits import SPLITS
from hrl.errors import InputError

_FREE = (*INCIDENTAL, *PATHS, "train.rounds")  # files are compared by their hashes
_FILLED_IN = (*(f"data.{split}" for split in SPLITS), "discriminator.model")
_ALWAYS_THE_COMMANDS = ("resume", "trust", "device", "env.save_frames")
_SET_BY_LAUNCHERS = ("threads", "env.workers")
_MOST_SHOWN = 5


def resumed_config(run: StoredRun, command: dict[str, Any], typed: Overrides) -> dict[str, Any]:
    """The run's own config, under what the command names and what belongs to this machine.

    Args:
        command: the config that the command gives with today's defaults.
    """
    if run.header.get("command") != "train":
        raise InputError(f"cannot resume {run.folder}: it holds no training")
    check_buildable(run, command["trust"], own=command)
    unlike = [
        change for change in _changes(run.config, command) if not is_under(change[0], _FILLED_IN)
    ]
    if unlike and (other := next(_other_options(run, typed), None)):
        raise InputError(f"cannot resume {run.folder} with other settings: {other}")
    config = copy.deepcopy(run.config)
    if config["data"]["val"] == config["data"]["train"]:
        config["data"]["val"] = None  # the training recordings stood in, and will again
    for key in typed.keys:
        put(config, key, get(command, key, ABSENT))
    for key in _ALWAYS_THE_COMMANDS:
        if get(config, key, ABSENT) is not ABSENT:
            put(config, key, get(command, key))
    for key in _SET_BY_LAUNCHERS:
        if get(command, key) is not None and get(config, key, ABSENT) is not ABSENT:
            put(config, key, get(command, key))
    for key in PATHS:
        if get(command, key) is not None:
            put(config, key, get(command, key))
    if kept := [f"{key}={then}" for key, then, _ in unlike if not is_under(key, typed.keys)]:
        more = f" and {len(kept) - _MOST_SHOWN} more" * (len(kept) > _MOST_SHOWN)
        console.say(f"The run keeps its own settings: {' '.join(kept[:_MOST_SHOWN])}{more}")
    return config


def resumed_rounds(
    out: Path, checkpoint: Mapping[str, Any], config: Mapping[str, Any], typed: Overrides
) -> int:
    """Those that the command names, or else those towards which the checkpoint was training."""
    rounds, done = config["train"]["rounds"], checkpoint["round"]
    if not is_under("train.rounds", typed.keys):
        rounds = checkpoint["planned_rounds"] or rounds
    if done > rounds:
        raise InputError(
            f"train.rounds is {rounds}, but {out} has done {done}; give train.rounds={done} or more"
        )
    return rounds


def check_same_settings(run: StoredRun, config: Mapping[str, Any]) -> None:
    """`config` has its splits filled in, as the run's has."""
    if changes := _changes(run.config, config)[:_MOST_SHOWN]:
        shown = "; ".join(f"{key} was {then} and is {now}" for key, then, now in changes)
        raise InputError(f"cannot resume {run.folder} with other settings: {shown}")


def check_same_data(run: StoredRun, data: Mapping[str, list[dict[str, str]]]) -> None:
    """`data` has each file's name and hash, by split."""
    for part in {**run.header["data"], **data}:
        then, now = (side.get(part, []) for side in (run.header["data"], data))
        if [one["sha256"] for one in then] != [one["sha256"] for one in now]:
            names = {one["file"] for one in then + now if one not in then or one not in now}
            raise InputError(
                f"cannot resume {run.folder}: its {part} data has changed "
                f"({', '.join(sorted(names))})"
            )


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    then, now = dict(leaves(before)), dict(leaves(after))
    pairs = ((key, then.get(key), now.get(key)) for key in then | now if not is_under(key, _FREE))
    return [(key, old, new) for key, old, new in pairs if old != new]


def _other_options(run: StoredRun, typed: Overrides) -> Iterator[str]:
    """The config groups for which the command names another option than the run was made with."""
    named = {group: typed.options[group] for group in typed.groups}
    if (own := run.header["options"]) is not None:
        for group, option in named.items():
            if own.get(group) != option:
                yield f"{group} was {own.get(group)} and is {option}"
        return
    # Release 1.0.0 did not record its options, but it is known which settings each one made.
    known = yaml.safe_load(files("experiments").joinpath("options_1.yaml").read_text("utf-8"))
    marks = {group: known.get(group, {}).get(option, {}) for group, option in named.items()}
    if not all(marks.values()):
        return  # an option of the user's own may set any key
    for group, settings in marks.items():
        others = [key for other in marks if other != group for key in (other, *marks[other])]
        others = [key for key in others if key != f"{group}._target_"]  # only it sets its class
        for key, value in sorted(settings.items()):  # so a _target_ comes before its arguments
            stored = get(run.config, key)
            if stored != value and not is_under(key, [*typed.keys, *others]):
                yield f"{key} was {stored}, and {group}={named[group]} makes it {value}"
