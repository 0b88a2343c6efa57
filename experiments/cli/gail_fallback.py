"""Commands of release 1.0.0 that need its default discriminator, GAIL, still get it.

Today's default is AIRL. It lacks two of GAIL's keys, and needs a policy without memory and a
planner that can label demonstrations.
"""

import re
from collections.abc import Sequence

from experiments.config.command_line import CommandLine
from experiments.config.instantiate import Component, locate
from experiments.config.schema import Config
from experiments.console import say

GAIL = "gail_driving"

_AIRL = "airl_endings"
_LACKING_KEY = re.compile(r"Key '(action_noise|objective)' (is )?not in (struct|'AirlConfig')")


def lacks_a_key_of_gail(error: BaseException, overrides: Sequence[str]) -> bool:
    """Whether Hydra has refused a key of GAIL's, in a command that does not ask for AIRL."""
    asks = any(word.startswith("discriminator=") or "airl" in word for word in overrides)
    found = _LACKING_KEY.search(f"{error} {error.__cause__} {error.__context__}")
    if found and not asks and not any(word.startswith(("run=", "init=")) for word in overrides):
        _announce(f"has no key {found[1]}")
        return True
    return False


def rules_out_airl(config: Config, command_line: CommandLine) -> bool:
    """Whether the command leaves the discriminator at the default, which cannot serve it."""
    if command_line.options.get("discriminator") != _AIRL or "discriminator" in command_line.groups:
        return False
    chosen, planner = config.discriminator, config.planner.target
    if "from" in config.planner.node:  # learned options, all of which label
        planner = None
    if isinstance(chosen, Component) and chosen.target != "discriminators.Airl":
        _announce(f"has other keys than {chosen.target} may expect")
    elif config.policy.node.get("memory"):
        _announce("needs a policy without memory")
    elif planner is not None and not hasattr(locate(planner, "planner"), "label"):
        _announce("needs a planner with a method label")
    else:
        return False
    return True


def _announce(reason: str) -> None:
    say(f"The default discriminator, AIRL, {reason}. Going on with discriminator={GAIL}.")
