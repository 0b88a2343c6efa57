# Driving: comes as near to policy.speed_mps as the planner allows.
defaults:
  - /rule_defaults@_here_
  - _self_

_target_: planners.ShieldedCruise
