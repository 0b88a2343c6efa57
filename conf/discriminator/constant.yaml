# The same reward for every tick, to show what a learned one adds.
defaults:
  - /constant_defaults@_here_
  - _self_

_target_: discriminators.Constant
