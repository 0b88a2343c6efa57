# The same reward for every tick: the control for what a discriminator adds.
defaults:
  - /constant_defaults@_here_
  - _self_

_target_: discriminators.Constant
