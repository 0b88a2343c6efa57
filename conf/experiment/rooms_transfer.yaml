# @package _global_
# A goal that no expert has shown, with the env's sparse reward alone. Give planner.from=RUN.
defaults:
  - gym
  - override /env: rooms
  - override /planner: latent
  - override /learner: ppo_rooms
  - override /discriminator: none

deterministic: false  # the likeliest choices of a young policy often walk in a circle
env:
  kwargs:
    goal: [4, 0]
  expert: null
reward:
  env_weight: 1
train:
  rounds: 60
  validate_every: 2
  save_every: 50
