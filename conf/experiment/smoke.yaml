# @package _global_
# Every step of the default, at a size that takes seconds and learns next to nothing.
defaults:
  - shail

env:
  num_envs: 16
  max_ticks: 300
data:
  synthetic:
    recordings: 3
    seconds: 30
cloning:
  steps: 50
train:
  rounds: 2
  validate_every: 1
  save_every: 1
  buffer_size: 5000
