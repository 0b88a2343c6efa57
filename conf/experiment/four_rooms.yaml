# @package _global_
# Option-critic from nothing, in four rooms whose goal moves half-way.
defaults:
  - gym
  - override /planner: latent
  - override /discriminator: none

env:
  id: hrl/FourRooms-v0
  kwargs:
    goal_seed: ${seed}
  first_kwargs:
    goal_seed: null
  first_rounds: 100
  info_means:
    ticks_mean: ticks
  max_ticks: 1000
  val_episodes: 32
  select_by_return: false  # nearly every policy gets there in the end
deterministic: false
reward:
  env_weight: 1
option_critic:
  enabled: true
train:
  rounds: 200
  validate_every: 5
  save_every: 100
tuned:
  latent:
    size: 4
  ppo:
    anneal: false
    n_steps: 8
    batch_size: 128
