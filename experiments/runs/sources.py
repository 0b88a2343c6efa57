"""`Sources`: the stored runs from which a command takes settings, weights or learned options."""

from pathlib import Path
from typing import NamedTuple

from experiments.config.schema import Config
from experiments.runs.files import StoredRun, read_run
from experiments.runs.learned_options import fitting_settings, is_learned
from hrl.errors import errors_about


class Sources(NamedTuple):
    """Each is None if the command has no such run.

    Attributes:
        own: the run that is opened or resumed.
        used: the one that `run=` names.
        origin: the one whose weights are taken: that of `run=`, or else of `init=`.
        options_origin: the one that `planner.from=` names.
        options_folder: where the options of a learned planner are read from.
    """

    own: StoredRun | None
    used: StoredRun | None
    origin: StoredRun | None
    options_origin: StoredRun | None
    options_folder: Path | None


def find_sources(config: Config, own: StoredRun | None) -> Sources:
    """Read the runs that a config names. Its `own` run needs none of them, so they may be gone."""
    planner = config.planner.node
    if own is not None:
        folder = own.folder if is_learned(planner) else None
        return Sources(own, None, own.origin, own.options_origin, folder)
    named = config.run or config.init
    origin = None if named is None else read_run(Path(named))
    runs = None, origin if config.run else None, origin
    if not is_learned(planner):
        return Sources(*runs, None, None)
    if origin is not None and _holds_the_options(origin, config):
        return Sources(*runs, origin.options_origin if planner["from"] else None, origin.folder)
    if not planner["from"]:
        return Sources(*runs, None, None)
    with errors_about("planner.from"):
        giver = read_run(Path(planner["from"]))
    return Sources(*runs, giver, giver.folder)


def _holds_the_options(run: StoredRun, config: Config) -> bool:
    """Whether the run took its options from where the config says, or found them as it says."""
    ours, theirs = config.planner.node, run.config["planner"]
    if ours["from"]:
        return theirs.get("from") == ours["from"]
    return fitting_settings(theirs) == fitting_settings(ours)
