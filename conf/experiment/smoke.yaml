# @package _global_
# `shail` cut down to seconds, to check an installation.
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
