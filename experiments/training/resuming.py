"""Resuming a training: finding the run, choosing its settings, and refusing other ones.

A run keeps the settings that it was made with. Only what the command itself names is compared
with them, so a default that has changed since does not stand in the way.
"""

from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import yaml

from experiments.config.command_line import CommandLine, remember
from experiments.config.keys import ABSENT, INCIDENTAL, PATHS, get, is_under, leaves, put
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.unread import check_commands_keys, check_components_keys
from experiments.console import say
from experiments.runs.checkpoints import read_checkpoint
from experiments.runs.files import StoredRun, read_run
from experiments.runs.learned_options import has_same_learned, is_learned
from experiments.runs.links import followed_keys, links_of
from experiments.runs.provenance import scheduler_job
from experiments.runs.trust import check_groups, open_config, permit_for
from experiments.tasks.data.splits import SPLITS
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_MAY_CHANGE = (*INCIDENTAL, *PATHS, "train.rounds")  # files are compared by their hashes
_FILLED_IN = (*(f"data.{split}" for split in SPLITS), "discriminator.model")  # by the training
_FROM_THE_COMMAND = ("resume", "trust", "device", "test", "tracker", "env.save_frames")
_SET_BY_LAUNCHERS = ("threads", "env.workers")
_SOURCE_RUNS = ("init", "planner.from", "discriminator.run")  # what they gave is in the run itself
_MOST_SHOWN = 5


def find_run_to_resume(out: Path, resume: bool) -> StoredRun | None:
    """Read the run in `out`, if there is one. That needs `resume`, unless a job is queued again."""
    if not (out / "run.json").exists():
        check_vacant(out)
        return None
    run, job = read_run(out), scheduler_job()
    if not resume and (job is None or job != run.header.get("job")):
        raise InputError(f"{out} holds a run; say resume=true to go on with it, or name another")
    return run


def resumed_config(run: StoredRun, composed: Config, command_line: CommandLine) -> Config:
    """Return the run's own config, with what the command names and what belongs to this machine.

    Args:
        run: the run to resume.
        composed: the config that the command line gives with today's defaults.
        command_line: what the user has named.
    """
    command = to_plain(composed)
    if run.header.get("command") != "train":
        raise InputError(f"cannot resume {run.folder}: it holds no training")
    if not composed.test and (run.folder / "metrics.json").exists():
        raise InputError(f"{run.folder} has been tested, so it cannot go on with test=false")
    config = open_config(run)
    unlike = _changes(run.config, command, ignored=(*_MAY_CHANGE, *_FILLED_IN))
    if unlike and (other := next(_other_options(run, command_line), None)):
        raise InputError(f"cannot resume {run.folder} with other settings: {other}")
    for key in command_line.keys:
        put(config, key, get(command, key, ABSENT))
    for key in _FROM_THE_COMMAND:
        if get(config, key, ABSENT) is not ABSENT:
            put(config, key, get(command, key))
    for key in _SET_BY_LAUNCHERS:
        if get(command, key) is not None and get(config, key, ABSENT) is not ABSENT:
            put(config, key, get(command, key))
    for key in PATHS:
        if get(command, key) is not None and key not in _SOURCE_RUNS:
            put(config, key, get(command, key))
    resumed, links = parse_config(config), links_of(run)
    changed = [k for k in command_line.keys if get(config, k, ABSENT) != get(run.config, k, ABSENT)]
    remember(resumed, command_line._replace(keys=changed, groups=[], links=links))
    check_groups(resumed, permit_for(resumed, run.folder))
    check_commands_keys("train", resumed, followed_keys(links))
    check_components_keys("train", resumed)
    _check_sources(run, resumed, command_line.keys)
    if kept := [f"{key}={then}" for key, then, _ in unlike if not is_under(key, command_line.keys)]:
        more = f" and {len(kept) - _MOST_SHOWN} more" * (len(kept) > _MOST_SHOWN)
        say(f"The run keeps its own settings: {' '.join(kept[:_MOST_SHOWN])}{more}")
    return resumed


def resumed_rounds(
    out: Path, checkpoint: Mapping[str, Any], rounds: int, command_line: CommandLine
) -> int:
    """Return `rounds` if the command names them, or else those that the checkpoint planned."""
    done = checkpoint["round"]
    if not is_under("train.rounds", command_line.keys):
        rounds = checkpoint["planned_rounds"] or rounds
    if done > rounds:
        raise InputError(
            f"train.rounds is {rounds}, but {out} has done {done}; give train.rounds={done} or more"
        )
    return rounds


def check_same_training(
    run: StoredRun, config: Config, data: Mapping[str, list[dict[str, str]]]
) -> None:
    """Refuse to resume a run with other settings, or on other data.

    Args:
        run: the run to resume.
        config: the settings to go on with. Their splits are filled in, as the run's are.
        data: each data file's name and hash, by split.
    """
    if changes := _changes(run.config, to_plain(config), _MAY_CHANGE)[:_MOST_SHOWN]:
        shown = "; ".join(f"{key} was {then} and is {now}" for key, then, now in changes)
        raise InputError(f"cannot resume {run.folder} with other settings: {shown}")
    for part in {**run.header["data"], **data}:
        then, now = (side.get(part, []) for side in (run.header["data"], data))
        if [one["sha256"] for one in then] != [one["sha256"] for one in now]:
            names = {one["file"] for one in then + now if one not in then or one not in now}
            raise InputError(
                f"cannot resume {run.folder}: its {part} data has changed "
                f"({', '.join(sorted(names))})"
            )


def _check_sources(run: StoredRun, config: Config, named: Collection[str]) -> None:
    """Refuse to name a run as the source of options or of a reward that it has not given.

    The true source may have moved, and where it is named by its old path it may be gone.
    """
    for key, has_given in ("planner.from", _gave_options), ("discriminator.run", _gave_reward):
        then, now = get(run.config, key), get(to_plain(config), key)
        if key not in named or (then == now and not (now and Path(now).exists())):
            continue
        if not (then and now and has_given(Path(now), run.folder, config)):
            raise InputError(
                f"cannot resume {run.folder} with {key}={now}: it goes on with what it took from "
                f"{key}={then} when it started, which is not the same; leave {key} out"
            )


def _gave_options(source: Path, folder: Path, config: Config) -> bool:
    if not is_learned(config.planner.node):
        return True  # it is an argument of a user's planner, which reads it
    return has_same_learned(source, folder)


def _gave_reward(source: Path, folder: Path, config: Config) -> bool:
    if not isinstance(frozen := config.discriminator, FrozenConfig):
        return True  # likewise
    if not (folder / "checkpoints" / "last.pt").exists():
        return True  # the training starts afresh, and takes it now
    theirs, ours = read_checkpoint(source, frozen.checkpoint), read_checkpoint(folder, "last")
    settings = read_run(source).config["discriminator"]
    states = (one.get("discriminator") for one in (theirs, ours))
    return settings.get("model", settings) == frozen.model and _is_equal(*states)


def _is_equal(one: Any, other: Any) -> bool:
    """Whether two states of a network, as checkpoints hold them, are the same."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_equal(one[k], other[k]) for k in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_equal, one, other))
    if isinstance(one, torch.Tensor):
        return isinstance(other, torch.Tensor) and torch.equal(one, other)
    return type(one) is type(other) and one == other


def _changes(before: Any, after: Any, ignored: tuple[str, ...]) -> list[tuple[str, Any, Any]]:
    """List the dotted key and both values wherever two plain configs differ."""
    then, now = dict(leaves(before)), dict(leaves(after))
    pairs = ((key, then.get(key), now.get(key)) for key in then | now)
    return [(key, old, new) for key, old, new in pairs if old != new and not is_under(key, ignored)]


def _other_options(run: StoredRun, command_line: CommandLine) -> Iterator[str]:
    """Describe each group for which the command names another option than the run's."""
    named = {group: command_line.options[group] for group in command_line.groups}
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
            if stored != value and not is_under(key, [*command_line.keys, *others]):
                yield f"{key} was {stored}, and {group}={named[group]} makes it {value}"
