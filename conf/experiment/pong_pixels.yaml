# @package _global_
defaults:
  - atari

env:
  game: pong
  demo_episodes: 8
  test_episodes: 16
cloning:
  steps: 1000
train:
  rounds: 10
  validate_every: 10
