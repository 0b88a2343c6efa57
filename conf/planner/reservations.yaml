# Traffic: lane options that are reserved, so no two vehicles overlap.
defaults:
  - /reservations_defaults@_here_
  - _self_

_target_: planners.TrafficPlanner
