# Sharper than in driving, which keeps the driver nearer to the humans.
defaults:
  - gail_driving
  - _self_

action_noise: [0.5, 0.03]  # on an acceleration in m/s², and on a curvature per metre
steps: 24
gradient_penalty: 0.01
