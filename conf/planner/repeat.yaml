# @package _global_
# Each of the env's discrete actions, held for some ticks.
defaults:
  - /repeat_defaults@tuned.repeat
  - _self_

planner: ${tuned.repeat}
tuned:
  repeat:
    _target_: planners.ActionRepeat
