# @package _global_
# `shail` with no cloning and no collision penalty.
defaults:
  - shail

cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
