"""Commands of release 1.0.0 that need its observations and options for Pong still get them.

Today `experiment=pong` observes seven bytes of the RAM, and decides on every tick.
"""

import json
from pathlib import Path

from experiments.config.command_line import CommandLine
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.console import say
from experiments.runs.files import read_run

_TODAY = {
    "ram_bytes": [8, 49, 51, 54, 56, 58, 60],
    "ram_bits": [[8, 1], [56, 3], [58, 2]],
    "stack": 2,
}


def overrides_for_old_pong(config: Config, command_line: CommandLine) -> list[str]:
    """The overrides that undo today's settings, or none if these suit the command."""
    env = config.env.node
    is_chosen = config.run is not None or "env.ram_bits" in command_line.keys
    if is_chosen or env.get("ram_bits") != _TODAY["ram_bits"] or _suits_today(config):
        return []
    overrides = [f"env.{key}=null" for key, value in _TODAY.items() if env[key] == value]
    if command_line.options.get("planner") == "single_ticks":
        overrides.append("planner=macros")
    say(
        "This command may not suit the seven bytes that experiment=pong observes. Going on from "
        f"{' '.join(overrides)}. To keep those bytes, give env.ram_bits yourself."
    )
    return overrides


def _suits_today(config: Config) -> bool:
    env, reward = config.env.node, config.discriminator
    return (
        "pong" in str(env["game"]).lower()
        and (env["observation"], env["ram_bytes"]) == ("ram", _TODAY["ram_bytes"])
        and config.model is None
        and (config.demos is None or _has_seven_bytes(config.demos))
        and (not isinstance(reward, FrozenConfig) or _had_ram_bits(reward.run))
    )


def _had_ram_bits(run: str) -> bool:
    return bool(read_run(Path(run)).config["env"].get("ram_bits"))


def _has_seven_bytes(demos: str) -> bool:
    try:
        spaces = json.loads(Path(demos, "hrl.json").read_bytes())
        return bool(spaces["observation_space"]["shape"][1:] == [7])
    except (OSError, ValueError, LookupError, TypeError):
        return False  # hrl has not saved them, or loading them will say what is wrong
