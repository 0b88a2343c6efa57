"""Resuming a training: finding the run, choosing its settings, and refusing other ones.

A run keeps the settings that it was made with. Only what the command itself names is compared
with them, so a default that has changed since does not stand in the way.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import torch

from experiments.config.command_line import CommandLine, remember
from experiments.config.instantiate import OPTIONAL
from experiments.config.keys import ABSENT, INCIDENTAL, PATHS, get, is_under, leaves, put
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.unread import check_commands_keys, check_components_keys
from experiments.console import say
from experiments.experiment import Experiment
from experiments.runs.checkpoints import read_checkpoint
from experiments.runs.files import StoredRun, read_run
from experiments.runs.learned_options import has_same_learned, is_learned
from experiments.runs.links import followed_keys, links_of
from experiments.runs.provenance import data_digests, scheduler_job
from experiments.runs.trust import check_groups, open_config, permit_for
from experiments.tasks.data.splits import SPLITS
from experiments.training.checkpointer import newest_checkpoint
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_MAY_CHANGE = (*INCIDENTAL, *PATHS, "train.rounds")  # files are compared by their hashes
_FILLED_IN = (*(f"data.{split}" for split in SPLITS), "discriminator.model")  # by the training
_FROM_THE_COMMAND = ("resume", "trust", "device", "test", "tracker", "env.save_frames")
_SOURCE_RUNS = ("init", "planner.from", "discriminator.run")  # what they gave is in the run itself
_IF_THE_COMMAND_HAS_ONE = ("threads", "env.workers", *(k for k in PATHS if k not in _SOURCE_RUNS))
_MOST_SHOWN = 5


class _Change(NamedTuple):
    """A dotted key, with the value that the run has and the one that it would get."""

    key: str
    then: Any
    now: Any

    def __str__(self) -> str:
        return f"{self.key} was {self.then} and is {self.now}"


def find_run_to_resume(out: Path, resume: bool) -> StoredRun | None:
    """Read the run in `out`, if there is one. That needs `resume`, unless a job is queued again."""
    if not (out / "run.json").exists():
        check_vacant(out)
        return None
    run, job = read_run(out), scheduler_job()
    if not resume and (job is None or job != run.header.get("job")):
        raise InputError(f"{out} holds a run; say resume=true to go on with it, or name another")
    return run


def reopen(run: StoredRun, composed: Config, command_line: CommandLine) -> Experiment:
    """Load the run's data, and refuse to go on with other settings or other data than it had.

    Args:
        run: the run to resume.
        composed: the config that the command line gives with today's defaults.
        command_line: what the user has named.
    """
    experiment = Experiment(config := resumed_config(run, composed, command_line), run)
    experiment.prepare(*SPLITS)  # which fills in the splits, as the run's are
    if changes := _changes(run, config, _MAY_CHANGE)[:_MOST_SHOWN]:
        shown = "; ".join(map(str, changes))
        raise InputError(f"cannot resume {run.folder} with other settings: {shown}")
    data = data_digests(experiment.task.files(), config.demos)
    for part in {**run.header["data"], **data}:
        then, now = (side.get(part, []) for side in (run.header["data"], data))
        if [one["sha256"] for one in then] != [one["sha256"] for one in now]:
            names = {one["file"] for one in then + now if one not in then or one not in now}
            raise InputError(
                f"cannot resume {run.folder}: its {part} data has changed "
                f"({', '.join(sorted(names))})"
            )
    return experiment


def checkpoint_to_resume(config: Config, command_line: CommandLine) -> dict[str, Any] | None:
    """Read the newest checkpoint, if any. Its planned rounds hold unless others are typed."""
    if (checkpoint := newest_checkpoint(Path(config.out))) is None:
        return None
    if not is_under("train.rounds", command_line.keys):
        config.train.rounds = checkpoint["planned_rounds"] or config.train.rounds
    if (done := checkpoint["round"]) > config.train.rounds:
        raise InputError(
            f"train.rounds is {config.train.rounds}, but {config.out} has done {done}; "
            f"give train.rounds={done} or more"
        )
    return checkpoint


def resumed_config(run: StoredRun, composed: Config, command_line: CommandLine) -> Config:
    """The run's own config, with what the command names and what belongs to this machine."""
    if run.header.get("command") != "train":
        raise InputError(f"cannot resume {run.folder}: it holds no training")
    if not composed.test and (run.folder / "metrics.json").exists():
        raise InputError(f"{run.folder} has been tested, so it cannot go on with test=false")
    config, command = open_config(run), to_plain(composed)
    unlike = _changes(run, composed, ignored=(*_MAY_CHANGE, *_FILLED_IN))
    _check_options(run, command_line, unlike)
    for key in command_line.keys:
        put(config, key, get(command, key, ABSENT))
    given = [key for key in _IF_THE_COMMAND_HAS_ONE if get(command, key) is not None]
    for key in (*_FROM_THE_COMMAND, *given):
        if get(config, key, ABSENT) is not ABSENT:
            put(config, key, get(command, key))
    resumed, links = parse_config(config), links_of(run)
    changed = [k for k in command_line.keys if get(config, k, ABSENT) != get(run.config, k, ABSENT)]
    remember(resumed, command_line._replace(keys=changed, groups=[], links=links))
    check_groups(resumed, permit_for(resumed, run))
    check_commands_keys("train", resumed, followed_keys(links))
    check_components_keys("train", resumed)
    _check_sources(run, resumed, command_line.keys)
    if kept := [f"{key}={then}" for key, then, _ in unlike if not is_under(key, command_line.keys)]:
        more = f" and {len(kept) - _MOST_SHOWN} more" * (len(kept) > _MOST_SHOWN)
        say(f"The run keeps its own settings: {' '.join(kept[:_MOST_SHOWN])}{more}")
    return resumed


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
    if config.option_critic.enabled:  # they have changed since, so only the name can be compared
        return get(read_run(folder).config, "planner.from") == config.planner.node["from"]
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


def _changes(run: StoredRun, config: Config, ignored: tuple[str, ...]) -> list[_Change]:
    """List the settings in which the config differs from the run's."""
    then, now = dict(leaves(run.config)), dict(leaves(to_plain(config)))
    keys = [key for key in then | now if not is_under(key, ignored) and OPTIONAL not in key]
    return [_Change(k, then.get(k), now.get(k)) for k in keys if then.get(k) != now.get(k)]


def _check_options(run: StoredRun, command_line: CommandLine, unlike: list[_Change]) -> None:
    """Refuse a config option that the run was not made with, if it would change a setting."""
    recorded = run.header["options"] or {}
    for group in command_line.groups:
        option = command_line.options[group]
        changes = [one for one in unlike if group == "experiment" or is_under(one.key, [group])]
        changes = [one for one in changes if not is_under(one.key, command_line.keys)]
        if changes and recorded.get(group) != option:
            raise InputError(
                f"cannot resume {run.folder} with {group}={option}: {changes[0]}. Leave {group}= "
                "out, and the run goes on with its own settings"
            )
