"""An audit's files, which `hrl audit` and `hrl.audit_reward` write alike.

The measures themselves are in `discriminators.audit`.
"""

__all__: list[str] = []
