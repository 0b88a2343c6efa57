# Steering: each change of speed with each lateral aim, behind their shield.
defaults:
  - /lanes_defaults@_here_
  - _self_

_target_: planners.LanePlanner
smooth: ${smooth}
