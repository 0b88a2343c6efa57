# @package _global_
# A goal that no expert has shown, with the env's sparse reward alone. Give planner.from=RUN.
defaults:
  - gym
  - override /env: rooms
  - override /planner: latent
  - override /learner: ppo_sparse
  - override /discriminator: none

deterministic: false  # the likeliest choices of a young policy often walk in a circle
learner:
  n_steps: 4
  gamma: 0.97
  gae_lambda: 0.8
  ent_coef: 0.01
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
