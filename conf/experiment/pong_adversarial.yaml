# @package _global_
# Pong with no cloning. It takes longer, and a discriminator that cannot see the game's clocks.
defaults:
  - atari

env:
  game: pong
  observation: ram
  ram_bytes: [49, 50, 51, 54, 56, 58]  # the ball and the paddles
  demo_episodes: 24
  demo_sticky: 0.1
cloning:
  steps: 0
  lasting_weight: 0
train:
  rounds: 450
  validate_every: 450
