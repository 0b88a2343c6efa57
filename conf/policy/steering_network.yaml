# For a flat policy that steers: a curvature is much smaller than an acceleration.
defaults:
  - /scaled_network_defaults@_here_
  - _self_

action_units: [1, 0.03]
