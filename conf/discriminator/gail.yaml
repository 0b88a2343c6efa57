# Generative adversarial imitation learning: a reward for each tick.
defaults:
  - /gail_defaults@_here_
  - _self_

_target_: discriminators.Gail
