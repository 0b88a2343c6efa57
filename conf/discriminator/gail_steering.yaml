# The noise on an acceleration in m/s², and on a curvature per metre.
defaults:
  - gail_driving
  - _self_

action_noise: [0.5, 0.03]
