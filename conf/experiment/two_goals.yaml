# @package _global_
defaults:
  - gym
  - override /env: two_goals
  - override /planner: repeat_1_3
  - override /policy: wide_network
  - override /learner: ppo_exploring
  - override /discriminator: gail_short

train:
  rounds: 200
  validate_every: 200
