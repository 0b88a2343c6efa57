# @package _global_
# The start for any Gymnasium env: demonstrations alone, with no env reward and no cloning.
defaults:
  - override /env: gym
  - override /planner: repeat
  - override /learner: ppo
  - override /discriminator: gail

cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
  per_tick: 0
train:
  rounds: 60
  validate_every: 10
  save_every: 10
  buffer_size: 20000
  random_share: 0
