# @package _global_
# The start for your own Gymnasium env: set env.id, and env.expert or demos.
defaults:
  - override /env: gym
  - override /planner: repeat
  - override /discriminator: gail

cloning:
  steps: 0
train:
  rounds: 60
  save_every: 10
