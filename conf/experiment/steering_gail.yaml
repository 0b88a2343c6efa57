# @package _global_
# A flat policy of accelerations and curvatures in the steering env: no options and no shield.
defaults:
  - gail
  - override /env: steering
  - override /policy: steering_network

cloning:
  steps: 6000
discriminator:
  action_noise: [0.5, 0.015]
train:
  rounds: 60
