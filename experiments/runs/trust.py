"""The check behind `trust=true`: does a stored config name code from outside this project?

A config names the classes to import and call, and a run may come from anybody.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.config.keys import PATHS, is_under
from experiments.config.schema import Config
from experiments.runs.files import StoredRun, read_run
from hrl.errors import InputError

# The targets that need no trust. Whole packages would not do: they also hold what they import,
# and functions that open files.
OWN_TARGETS = {
    f"{module}.{name}"
    for module, names in {
        "discriminators": "Airl Constant Gail",
        "experiments.tasks": "AtariTask DrivingTask GymTask SharedDrivingTask SteeringTask",
        "hrl.driving": "Observer",
        "hrl.learners": "OptionsDQN OptionsPPO OptionsSAC",
        "planners": "ActionRepeat ActionSequences Cruise DoorsExpert Foresight Guarantee Idm "
        "LaneFollower LanePlanner MountainCarExpert RandomPolicy RoomsExpert Shield ShieldedCruise "
        "TwoGoalsExpert UnlockExpert VelocityPlanner",
        "planners.atari": "FreewayExpert Hold LookAhead MacroActions PongExpert",
        "planners.learned": "fit_latent fit_vocabulary",
    }.items()
    for name in names.split()
}
OWN_ENCODERS = ("auto", "mlp", "set", "cnn", "hrl.atari.nearby_cars.NearbyCars")
# Text under these keys is data to us, or is never taken from a stored run.
_HARMLESS = (
    *PATHS,
    *("runs", "against", "imitation_python", "device", "env.save_frames", "env.info_means"),
    *("learner.ent_coef", "name", "search", "table"),
)
_MODULE_OR_FILE = re.compile(r"[^\W\d]\w*\s*[.:]|[/\\]")


def open_config(folder: Path, trust: bool) -> dict[str, Any]:
    """Read a run's plain config, checked so that objects may be built from it."""
    run = read_run(folder)
    check_buildable(run, trust)
    config = run.config
    if "save_frames" in config["env"]:
        config["env"]["save_frames"] = None  # opening a run writes nowhere
    return config | {"trust": trust}


def check_buildable(run: StoredRun, trust: bool, own: Mapping[str, Any] | None = None) -> None:
    """Refuse a config with wrong parts, and without `trust` one that names outside code.

    What the user's `own` config names in the same place needs no trust.
    """
    known = Config.__dataclass_fields__.keys()
    if unknown := sorted(map(str, run.config.keys() - known)):
        raise InputError(f"the run {run.folder} has settings that hrl does not know: {unknown}")
    if missing := sorted(known - run.config.keys()):
        raise InputError(f"the run {run.folder} is damaged: it lacks {missing[0]!r}")
    allowed = list(foreign_names(run.config if trust else own))
    foreign = [one for one in foreign_names(run.config) if one not in allowed]
    check_trusted(f"the run {run.folder}", foreign)


def check_trusted(what: str, foreign: Sequence[tuple[str, str]]) -> None:
    """Refuse `what` if it has any of these `foreign_names`."""
    if foreign:
        raise InputError(
            f"{what} names code or files from outside this project, or a pickle: "
            f"{', '.join(dict.fromkeys(text for _, text in foreign))}. "
            "If you trust it, say trust=true, or trust=True in Python"
        )


def foreign_names(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the text of each value that could get something imported or opened.

    Arguments go to other people's constructors, and highway-env, for one, imports a class that
    its arguments name. So any text that looks like a module's path or a file's counts.
    """
    if isinstance(node, dict):
        for name, part in node.items():
            yield from foreign_names(part, f"{key}.{name}" if key else str(name))
    elif isinstance(node, list):
        for part in node:
            yield from foreign_names(part, key)
    elif node is not None and _is_foreign(key, str(node)):
        yield key, str(node)


def _is_foreign(key: str, text: str) -> bool:
    if "${" in text:  # Hydra would work it out, to anything
        return True
    if key == "env.id":
        return ":" in text
    if key == "env.game":
        return False
    names = key.split(".")
    if "defaults" in names or names[-1] == "entry_point":
        return True
    match names[-1]:
        case "_target_":
            return text not in OWN_TARGETS
        case "encoder":
            return text not in OWN_ENCODERS
    is_suspect = names[-1] == "save_frames" or bool(_MODULE_OR_FILE.search(text))
    return is_suspect and not is_under(key, _HARMLESS)
