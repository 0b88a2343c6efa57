# @package _global_
# `pong` with no cloning, and tuned anew for that.
defaults:
  - atari

env:
  game: pong
  observation: ram
  ram_bytes: [49, 50, 51, 54, 56, 58]  # the ball and the paddles, and none of the game's clocks
  demo_episodes: 24
  demo_sticky: 0.1
cloning:
  steps: 0
  lasting_weight: 0
train:
  rounds: 450
  validate_every: 450
