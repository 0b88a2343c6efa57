"""The list of what a stored config may hold without `trust=true`, and the `Permit` that applies it.

Numbers, booleans and nulls can name nothing. Any text could be the name of a module or a file, so
text is allowed only as the value of an argument that is listed here, and in the form given here.
No part of a config is exempt.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from hrl.errors import InputError

# Whole packages would not do: they also hold what they import, and functions that open files.
OWN_TARGETS = {
    f"{module}.{name}"
    for module, names in {
        "discriminators": "Airl Constant Gail OptionGail",
        "experiments.tasks": "AtariTask DrivingTask GymTask SharedDrivingTask SteeringTask "
        "TrafficTask",
        "hrl.driving": "Observer",
        "hrl.learners": "OptionsDQN OptionsPPO OptionsSAC",
        "planners": "ActionRepeat ActionSequences Cruise CubesExpert DoorsExpert Foresight "
        "Guarantee Idm LaneFollower LanePlanner MountainCarExpert RandomOptions RandomPolicy "
        "RoomsExpert Shield ShieldedCruise TrafficPlanner TwoGoalsExpert UnlockExpert "
        "VelocityPlanner",
        "planners.atari": "FreewayExpert Hold LookAhead MacroActions PongExpert",
        "planners.learned": "fit_latent fit_vocabulary",
    }.items()
    for name in names.split()
}
OWN_ENCODERS = ("auto", "mlp", "set", "cnn", "hrl.atari.nearby_cars.NearbyCars")
FIT_MANOEUVRES = "planners.learned.fit_manoeuvres"  # finds a vocabulary behind a shield
UNTRAINED_LATENT = "planners.learned.untrained_latent"  # makes options with no demonstrations

_WORD = r"[\w +-]*"
_CHOICES = (  # the arguments that pick one of a few words, in our classes and in Gymnasium's envs
    "action actions camera_name checkpoint desc fallback forecast form goal inputs lives map_name "
    "objective obs_type observation preset render_mode resize reward_form scene shape "
    "target_entropy traffic train_freq"
)
_TEXTS = {
    **dict.fromkeys(_CHOICES.split(), _WORD),
    **dict.fromkeys(("id", "task", "game"), r"[\w ./-]+"),  # no colon, so only a registered one
    "_target_": "|".join(map(re.escape, (*OWN_TARGETS, FIT_MANOEUVRES, UNTRAINED_LATENT))),
    "encoder": "|".join(map(re.escape, OWN_ENCODERS)),
    "ent_coef": r"auto(_[\d.e+-]+)?",
}
# Their keys and texts are names within an env's data. A key with a dot may only have a number.
_TABLES = ("env.info_means", "env.max_len")
_RUN_FOLDERS = ("planner.from", "discriminator.run", "env.traffic")  # each has a check of its own


class Unlisted(NamedTuple):
    """A value that the list does not allow: the name of its argument, and the value as text."""

    argument: str
    text: str


def unlisted(node: Any, key: str) -> Iterator[tuple[str, Unlisted]]:
    """Yield each value in `node` that is not allowed, with its dotted key.

    Args:
        node: plain config data.
        key: the dotted place of `node` in the config.
    """
    argument = key.rpartition(".")[2]
    if isinstance(node, list):
        for part in node:
            yield from unlisted(part, key)
    elif isinstance(node, dict):
        is_table = key in _TABLES and "_target_" not in node
        for name, part in node.items():
            if is_table and isinstance(part, int if "." in str(name) else str | int):
                continue
            if not re.fullmatch(_WORD, str(name)):  # a mapping can stand in for a list of texts
                yield f"{key}.{name}", Unlisted(argument, str(name))
            yield from unlisted(part, f"{key}.{name}")
    elif not (node is None or isinstance(node, int | float) or _is_listed(node, key, argument)):
        yield key, Unlisted(argument, str(node))


def _is_listed(value: Any, key: str, argument: str) -> bool:
    if not isinstance(value, str):
        return False
    return key in _RUN_FOLDERS or (
        argument in _TEXTS and re.fullmatch(_TEXTS[argument], value) is not None
    )


def named_packages(values: Iterable[Unlisted]) -> set[str]:
    """The top-level modules that those of the values name that have the form of an import path."""
    return {found[1] for _, text in values if (found := re.match(r"([^\W\d]\w*)[.:]", text))}


class Permit(NamedTuple):
    """What may be built beyond the list. By default that is nothing.

    Attributes:
        source: what the config comes from, for the error message.
        own: the values that the user has given, and that so need no trust.
        trust: allow everything.
    """

    source: str = "the config"
    own: Collection[Unlisted] = ()
    trust: bool = False

    def check(self, node: Any, key: str) -> None:
        """Refuse the config data `node`, at the dotted `key`, if it holds what is not allowed."""
        refused = [] if self.trust else [f for f in unlisted(node, key) if f[1] not in self.own]
        if refused:
            shown = ", ".join(dict.fromkeys(f"{place}={one.text}" for place, one in refused))
            raise InputError(
                f"{self.source} has settings that could import code or open files from outside "
                f"this project: {shown}. If you trust it, say trust=true, or trust=True in Python"
            )
