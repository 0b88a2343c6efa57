# Driving: the intelligent driver model, which follows its leader.
defaults:
  - /idm_defaults@_here_
  - _self_

_target_: planners.Idm
