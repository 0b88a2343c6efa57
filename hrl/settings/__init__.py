"""The settings of every component, each with its type, its default and its meaning.

A component's constructor takes the fields of its dataclass as arguments, and the config has them as
keys. They stand here, and not beside the components, so that `hrl train --help` loads neither torch
nor Numba. The components check the values.

A component that is a frozen dataclass inherits its settings, as `Shield` does. Any other makes them
from its `**settings`, as `Gail` does. Either way, `takes` lists them in its `help()`.
"""

from hrl.settings.arguments import split_settings, takes

__all__ = ["split_settings", "takes"]
