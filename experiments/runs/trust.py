"""Opening a stored run's config, and the `Permit` with which a config's objects are built.

A config names the classes to import and call, and a run may come from anybody.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from experiments.config.allowed import Permit, Unlisted, unlisted
from experiments.config.command_line import command_line_of
from experiments.config.plain import check_mapping, to_plain
from experiments.config.schema import Config
from experiments.runs.files import StoredRun
from experiments.runs.links import followed_keys, links_of
from hrl.errors import InputError

_BUILT_GROUPS = ("env", "planner", "policy", "learner", "discriminator")


def open_config(run: StoredRun) -> dict[str, Any]:
    """A run's plain config, if it has the right parts, to make a `Config` of."""
    known = Config.__dataclass_fields__.keys()
    added = {key.partition(".")[0] for key in followed_keys(links_of(run))}  # as in +name=1
    if unknown := sorted(map(str, run.config.keys() - known - added)):
        raise InputError(f"the run {run.folder} has settings that hrl does not know: {unknown}")
    if missing := sorted(known - run.config.keys()):
        raise InputError(f"the run {run.folder} is damaged: it lacks {missing[0]!r}")
    config = to_plain(run.config)
    for group in _BUILT_GROUPS:
        check_mapping(config[group], f"the run {run.folder} is damaged: {group}")
    if "save_frames" in config["env"]:
        config["env"]["save_frames"] = None  # opening a run writes nowhere
    audit = dict(check_mapping(config["audit"], f"the run {run.folder} is damaged: audit"))
    audit |= {"reward": None, "weights": None}  # only a command line names code to audit
    return config | {"trust": False, "audit": audit}


def unlisted_settings(config: Mapping[str, Any]) -> Iterator[tuple[str, Unlisted]]:
    """Yield the values of a plain config that only its user, or a trusted run, may give."""
    for group in _BUILT_GROUPS:
        yield from unlisted(config[group], group)


def permit_for(config: Config, own_run: StoredRun | None = None) -> Permit:
    """What may be built from a config. `own_run` is the run that it is from, if that is opened."""
    stored = own_run.folder if own_run else config.run or config.init
    line = command_line_of(config)
    if line is not None:
        own = [Unlisted(*one) for one in line.own]
    else:  # a config that a program has made is that program's own
        own = [] if stored else [one for _, one in unlisted_settings(to_plain(config))]
    return Permit(f"the run {stored}" if stored else "a stored run", own, config.trust)


def check_groups(config: Config, permit: Permit) -> None:
    """Refuse at once what building a part would refuse later, or what a new run would store."""
    for group in _BUILT_GROUPS:
        permit.check(to_plain(getattr(config, group)), group)
