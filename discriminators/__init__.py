"""Learned rewards."""

from discriminators.airl import Airl
from discriminators.constant import Constant
from discriminators.gail import Gail
from discriminators.networks import TickNet

__all__ = ["Airl", "Constant", "Gail", "TickNet"]
