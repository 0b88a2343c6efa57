defaults:
  - /rule_schema@_here_
  - _self_

_target_: planners.ShieldedCruise
speed_mps: 6
