# @package _global_
# Discriminator-Actor-Critic for a Box of actions. Set env.id, and demos=PATH or env.expert.
defaults:
  - gym
  - override /planner: flat
  - override /policy: wide_network
  - override /learner: sac
  - override /discriminator: dac

env:
  num_envs: 10
  val_episodes: 2
  test_episodes: 20
train:
  rounds: 450  # of 250 ticks
  validate_every: 50
  save_every: 50
  expert_share: 0.125
audit:
  episodes: 10
