# @package _global_
defaults:
  - override /discriminator: airl_driving

env:
  collision_reward: -20  # AIRL pays once a decision, not once a tick
