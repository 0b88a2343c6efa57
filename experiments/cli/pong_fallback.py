"""Commands of release 1.0.0 that need `experiment=pong` to observe the whole RAM still get it."""

import json
from pathlib import Path

from experiments.config.command_line import CommandLine
from experiments.config.schema import Config
from experiments.console import say

WHOLE_RAM = ("env.ram_bytes=null", "env.ram_bits=null", "env.stack=null")


def needs_whole_ram(config: Config, command_line: CommandLine) -> bool:
    """Whether it has another game, or demonstrations of all 128 bytes, and chooses no bytes."""
    if command_line.options.get("experiment") != "pong" or "env.ram_bytes" in command_line.keys:
        return False
    if "pong" in str(config.env.node.get("game", "pong")).lower() and not _has_128(config.demos):
        return False
    say(f"experiment=pong observes seven of Pong's bytes. Going on with {' '.join(WHOLE_RAM)}.")
    return True


def _has_128(demos: str | None) -> bool:
    if demos is None:
        return False
    try:
        spaces = json.loads(Path(demos, "hrl.json").read_text("utf-8"))
        return bool(spaces["observation_space"]["shape"][1:] == [128])
    except (OSError, ValueError, LookupError, TypeError):
        return False  # loading them will say what is wrong
