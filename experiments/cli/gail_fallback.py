"""Commands of release 1.0.0 that need its default discriminator, GAIL, still get it.

Today's default is AIRL. It lacks two of GAIL's keys, and needs a policy without memory and a
planner that can label demonstrations.
"""

from collections.abc import Sequence

from experiments.config.instantiate import locate
from experiments.config.schema import Config

GAIL = "discriminator=gail_driving"

_WITH_AIRL_BY_DEFAULT = ("shail", "smoke")
_GAILS_KEYS = ("discriminator.action_noise", "discriminator.objective")


def sets_a_key_of_gail(overrides: Sequence[str]) -> bool:
    """Whether a command leaves the discriminator at the default, and sets a key of GAIL's."""
    named = _named(overrides)
    return _has_the_default(named) and any(key in named for key in _GAILS_KEYS)


def why_not_airl(overrides: Sequence[str], config: Config) -> str | None:
    """What rules out the default discriminator, if the command leaves it at that."""
    if not _has_the_default(_named(overrides)):
        return None
    if config.policy.node.get("memory"):
        return "a policy without memory"
    planner = config.planner.target
    if planner is not None and not hasattr(locate(planner, "planner"), "label"):
        return "a planner with a method label"
    return None


def _named(overrides: Sequence[str]) -> dict[str, str]:
    pairs = (word.partition("=") for word in overrides)
    return {key.lstrip("+"): value for key, _, value in pairs}


def _has_the_default(named: dict[str, str]) -> bool:
    is_default = named.get("experiment", "shail") in _WITH_AIRL_BY_DEFAULT
    return is_default and "discriminator" not in named and named.get("run", "null") == "null"
