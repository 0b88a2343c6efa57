# @package _global_
# Driving: changes of speed, behind a shield that masks the unsafe ones.
defaults:
  - /velocity_defaults@tuned.shielded
  - _self_

planner: ${tuned.shielded}
tuned:
  shielded:
    _target_: planners.VelocityPlanner
