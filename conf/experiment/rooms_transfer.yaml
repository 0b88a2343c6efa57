# @package _global_
# A new goal in `rooms`, on the env's reward alone. Give planner.from=RUN.
defaults:
  - rooms
  - override /discriminator: none

env:
  kwargs:
    goal: [4, 0]
  expert: null
cloning:
  steps: 0
reward:
  env_weight: 1
train:
  rounds: 60
  validate_every: 2
  save_every: 50
tuned:
  ppo:  # the reward is sparse, so every tick counts: small rounds, each used many times
    learning_rate: 3e-3
    anneal: false
    n_steps: 4
    batch_size: 128
    n_epochs: 8
    gamma: 0.97
    gae_lambda: 0.8
