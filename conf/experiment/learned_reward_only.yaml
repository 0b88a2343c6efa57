# @package _global_
# `shail` with no cloning and no penalties.
defaults:
  - shail

cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
  per_tick: 0
