# Driving: the intelligent driver model, which follows its leader.
defaults:
  - /rule_defaults@_here_
  - _self_

_target_: planners.Idm
speed_mps: 8.94
