defaults:
  - /velocity_schema@_here_
  - _self_

_target_: planners.VelocityPlanner
targets_mps: [-5, -2.5, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1]
relative: true  # the targets are changes of the present speed
ticks: 5  # one duration, or a list with one for each option
fallback: evade  # an option of its own that gets out of the way, or the index of a target
shield:
  _target_: planners.Shield
  shape: box  # or circle, circles
  circles: 3
  margin_long_m: 0.5
  margin_lat_m: 0.2
  tail_ticks: 15
  tail_decel_mps2: 4
  ignore_followers: true
