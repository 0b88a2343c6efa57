# @package _global_
# Freeway with no cloning. Both networks see only the nearby cars, since all ten are a clock.
defaults:
  - freeway
  - override /planner: single_ticks
  - override /policy: freeway_network
  - override /learner: ppo_freeway
  - override /discriminator: gail_freeway

env:
  num_envs: 4
cloning:
  steps: 0
  lasting_weight: 0
train:
  rounds: 60
  validate_every: 60
  buffer_size: 10000
