# @package _global_
# After the key and the door comes a goal square, which the expert never saw. Give planner.from=RUN.
defaults:
  - gym
  - override /env: minigrid
  - override /planner: latent_and_actions
  - override /learner: ppo_sparse
  - override /discriminator: none

env:
  kwargs:
    task: MiniGrid-DoorKey-8x8-v0
  expert: null
reward:
  env_weight: 1
train:
  rounds: 60
  validate_every: 2
  save_every: 50
