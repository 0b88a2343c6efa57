defaults:
  - /repeat_schema@_here_
  - _self_

_target_: planners.ActionRepeat
ticks: [4]  # every action is an option for each of these durations
