# A flat policy can steer as the expert does, so less of the curvature needs hiding.
defaults:
  - gail_driving
  - _self_

action_noise: [0.5, 0.015]
