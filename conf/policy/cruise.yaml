# Driving: keeps to policy.speed_mps, whatever is in the way.
defaults:
  - /rule_defaults@_here_
  - _self_

_target_: planners.Cruise
