# Each of the env's discrete actions, held for some ticks.
defaults:
  - /repeat_defaults@_here_
  - _self_

_target_: planners.ActionRepeat
