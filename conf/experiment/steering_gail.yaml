# @package _global_
# A flat policy of accelerations and curvatures in the steering env: no options and no shield.
defaults:
  - gail
  - override /env: steering
  - override /policy: steering_network
  - override /discriminator: gail_steering_flat

cloning:
  steps: 6000
env:
  standing_reward: -1.5
train:
  rounds: 40
