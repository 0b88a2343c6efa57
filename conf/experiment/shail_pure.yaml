# @package _global_
# The learned reward alone: no cloning, no penalty and no cost of time.
defaults:
  - shail

cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
  per_tick: 0
