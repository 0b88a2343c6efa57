# @package _global_
defaults:
  - gym
  - override /env: doors
  - override /planner: repeat_1_3
  - override /learner: ppo_short
  - override /discriminator: gail_short

train:
  rounds: 100
  validate_every: 20
