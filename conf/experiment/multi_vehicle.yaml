# @package _global_
# Learned traffic: shail_gail's policy and discriminator, with every vehicle under the policy.
defaults:
  - override /env: shared_driving
  - override /planner: spaced

reward:
  per_tick: -1  # one that waits holds all the others up
train:
  rounds: 80
  save_every: 10
