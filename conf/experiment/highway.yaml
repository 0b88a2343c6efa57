# @package _global_
defaults:
  - override /env: highway
  - override /planner: highway
  - override /learner: ppo

cloning:
  lasting_weight: 0.5
reward:
  env_weight: 20
  per_tick: 0
train:
  rounds: 12
  validate_every: 6
  save_every: 6
  buffer_size: 20000
  random_share: 0
audit:
  episodes: 20
