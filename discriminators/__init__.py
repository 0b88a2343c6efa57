"""Learned rewards."""

from discriminators.airl import Airl
from discriminators.constant import Constant
from discriminators.gail import Gail
from discriminators.imitation import FrozenRewardNet, imitation_net
from discriminators.networks import TickNet

__all__ = ["Airl", "Constant", "FrozenRewardNet", "Gail", "TickNet", "imitation_net"]
