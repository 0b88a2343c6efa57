# Traffic: the options of steering, each of which is reserved so that no two vehicles overlap.
defaults:
  - /reservations_defaults@_here_
  - _self_

_target_: planners.TrafficPlanner
