# @package _global_
defaults:
  - gym
  - override /env: doors
  - override /planner: repeat_1_3
  - override /learner: ppo
  - override /discriminator: gail_short

discriminator:
  absorbing_ticks: 5
learner:
  n_steps: 32
  learning_rate: 3e-3
  ent_coef: 0.05
