# @package _global_
# After the key and the door comes a goal square, which the expert never saw. Give planner.from=RUN.
defaults:
  - gym
  - override /env: minigrid
  - override /planner: latent_and_actions
  - override /learner: ppo_minigrid
  - override /discriminator: none

deterministic: false  # the likeliest choices of a young policy often walk in a circle
env:
  kwargs:
    task: MiniGrid-DoorKey-8x8-v0
  expert: null
reward:
  env_weight: 1
train:
  rounds: 160
  validate_every: 3
  save_every: 50
