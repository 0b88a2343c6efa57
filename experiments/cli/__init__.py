"""The `hrl` script: from a command line to a `Config`, and on to the command.

`entry` picks the command, `launch` runs Hydra, `compose` tells Hydra about the schemas, and
`stored_base` about a stored run. `tuned` applies what the experiment has tuned for the chosen
methods, and `jobs` runs the command on the typed config.
"""

from experiments.cli.entry import main, script

__all__ = ["main", "script"]
