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
  first_rounds: 172  # about 50,000 ticks
  info_means:
    ticks_mean: ticks
  num_envs: 8
  max_ticks: 1000
  val_episodes: 32
  select_by_return: false  # nearly every policy gets there in the end
deterministic: false
reward:
  env_weight: 1
option_critic:
  enabled: true
  learning_rate: 0.01
  critic_learning_rate: 0.015
  switch_cost: 0.3
  ent_coef: 0.1
  gae_lambda: 0.95
  n_epochs: 8
train:
  rounds: 344
  validate_every: 4
  save_every: 172
tuned:
  latent:
    size: 4
    hidden: 64
  ppo:
    anneal: false
    learning_rate: 0.005
    n_steps: 4
    gae_lambda: 0.8
    ent_coef: 0.2
