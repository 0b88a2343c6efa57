"""The networks that policies and discriminators share, and their use of threads."""

from hrl.networks.threads import spread

__all__ = ["spread"]
