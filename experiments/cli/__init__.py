"""The `hrl` script: its arguments, Hydra's part in it, and the process it runs in."""

from experiments.cli.entry import main, script

__all__ = ["main", "script"]
