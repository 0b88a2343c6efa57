# @package _global_
# Freeway with no cloning. Both networks see only the nearby cars, since all ten are a clock.
defaults:
  - freeway
  - override /planner: single_ticks
  - override /policy: network
  - override /discriminator: gail_freeway

env:
  num_envs: 4
policy:
  encoder: planners.atari.NearbyCars
cloning:
  steps: 0
  lasting_weight: 0
learner:
  n_steps: 256
  gamma: 0.8
  gae_lambda: 0.6
  ent_coef: 0.03
train:
  rounds: 60
  validate_every: 60
  buffer_size: 10000
