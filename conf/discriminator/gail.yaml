# @package _global_
# Generative adversarial imitation learning: a reward for each tick.
defaults:
  - /gail_defaults@tuned.gail
  - _self_

discriminator: ${tuned.gail}
tuned:
  gail:
    _target_: discriminators.Gail
