# @package _global_
# The default's method, with lane options in the steering env.
defaults:
  - shail
  - override /env: steering
  - override /planner: lanes

cloning:
  steps: 6000
train:
  rounds: 60
  keep_best_from: 0.5
