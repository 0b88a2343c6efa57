"""What a stored run may make us import. Its config names code, and may be somebody else's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.run_files import read_config
from experiments.schema import Config
from hrl.errors import InputError

# Not whole packages: they also hold what they import, and functions that open files.
_OWN_TARGETS = {
    f"{module}.{name}"
    for module, names in {
        "discriminators": "Airl Constant Gail",
        "experiments.tasks": "AtariTask DrivingTask GymTask SharedDrivingTask",
        "hrl.driving": "Observer",
        "hrl.learners": "OptionsDQN OptionsPPO",
        "planners": "ActionRepeat ActionSequences Cruise DoorsExpert Idm MountainCarExpert "
        "RandomPolicy Shield ShieldedCruise TwoGoalsExpert VelocityPlanner",
        "planners.atari": "FreewayExpert Hold LookAhead MacroActions PongExpert",
    }.items()
    for name in names.split()
}
_OWN_ENCODERS = ("auto", "mlp", "set", "cnn")


def open_config(folder: Path, trust: bool) -> dict[str, Any]:
    """A run's config, to build its objects from."""
    config = read_config(folder)
    try:
        foreign = [] if trust else list(_foreign(config))
    except RecursionError:
        raise InputError(f"the run {folder} is damaged: its config holds itself") from None
    if unknown := sorted(map(str, config.keys() - Config.__dataclass_fields__.keys())):
        raise InputError(f"the run {folder} has settings that hrl does not know: {unknown}")
    if foreign:
        raise InputError(
            f"the run {folder} names code from outside this project, or a pickle: "
            f"{', '.join(dict.fromkeys(foreign))}. If you trust it, say trust=true"
        )
    if isinstance(config.get("env"), dict) and "save_frames" in config["env"]:
        config["env"]["save_frames"] = None  # opening a run writes nowhere
    return config | {"trust": trust}


def _foreign(node: Any, key: Any = None) -> Iterator[str]:
    if isinstance(node, dict):
        for name, part in node.items():
            yield from _foreign(part, name)
    elif isinstance(node, list):
        for part in node:
            yield from _foreign(part, key)
    elif node is not None and (
        (key == "_target_" and node not in _OWN_TARGETS)
        or (key == "encoder" and node not in _OWN_ENCODERS)
        or (key == "id" and ":" in str(node))
        or key in ("defaults", "entry_point")
        or "${" in str(node)  # Hydra would work it out, to anything
    ):
        yield str(node)
