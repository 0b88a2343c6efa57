# Driving: changes of speed, behind a shield that masks the unsafe ones.
defaults:
  - /velocity_defaults@_here_
  - _self_

_target_: planners.VelocityPlanner
smooth: ${smooth}
