"""Building blocks that policies and discriminators share."""

from hrl.networks.encoders import Network
from hrl.networks.evaluation import in_chunks
from hrl.networks.inputs import Inputs
from hrl.networks.threads import spread

__all__ = ["Inputs", "Network", "in_chunks", "spread"]
