# @package _global_
# A new goal in `minigrid`, on the env's reward alone. Give planner.from=RUN.
defaults:
  - minigrid
  - override /discriminator: none

env:
  kwargs:
    task: MiniGrid-DoorKey-8x8-v0
  expert: null
cloning:
  steps: 0
reward:
  env_weight: 1
train:
  rounds: 160
  validate_every: 3
  save_every: 50
tuned:
  ppo:  # the reward is sparse, so every tick counts: small rounds, each used many times
    learning_rate: 3e-3
    anneal: false
    n_steps: 16
    batch_size: 128
    n_epochs: 8
    clip_range: 0.4
