# @package _global_
# Find the skills of the rooms' expert, and clone its choices among them.
defaults:
  - gym
  - override /env: rooms
  - override /planner: latent

deterministic: false  # as the expert is not
cloning:
  steps: 1500
train:
  rounds: 0
