# @package _global_
# Find the skills of an expert who fetches a key and opens a door.
defaults:
  - rooms
  - override /env: minigrid
  - override /planner: latent_and_actions
