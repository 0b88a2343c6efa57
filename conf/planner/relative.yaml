# Driving: changes of speed, behind the box shield.
defaults:
  - /velocity_defaults@_here_
  - _self_

_target_: planners.VelocityPlanner
