"""The config's keys and their types.

The keys of a group are the settings of its component, from `hrl.settings`: `groups.py` says which.
`root.py` has the other keys. The YAML files in `conf/` hold only values that differ from these
defaults. Hydra checks the types, and the constructors check the values.
"""

from experiments.config.schema.groups import SCHEMAS
from experiments.config.schema.root import Config, parse_config

__all__ = ["SCHEMAS", "Config", "parse_config"]
