# Driving: changes of speed, behind the box shield. A name such as `velocity_defaults` is no file:
# it stands for a dataclass in experiments/config/schema/, which has the keys and their defaults.
defaults:
  - /velocity_defaults@_here_
  - _self_

_target_: planners.VelocityPlanner
