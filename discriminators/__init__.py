"""Reward models: the discriminators `Gail` and `Airl`, and two rewards that do not learn.

A discriminator learns the probability D that a sample comes from the expert and not from the
policy. Its output is the expert logit, log D − log(1 − D), so a high value means expert.
`discriminators.audit` checks whether the learned reward is any good.
"""

# Users' pickles name the modules below, and their classes and attributes. Do not rename them.
from discriminators.airl import Airl
from discriminators.constant import Constant
from discriminators.gail import Gail
from discriminators.imitation import FrozenRewardNet, imitation_net
from discriminators.networks import TickNet
from discriminators.option_gail import OptionGail

__all__ = ["Airl", "Constant", "FrozenRewardNet", "Gail", "OptionGail", "TickNet", "imitation_net"]
