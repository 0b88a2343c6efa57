# @package _global_
defaults:
  - atari
  - override /policy: pixel_network
  - override /learner: ppo_pixels
  - override /discriminator: gail_pixels

env:
  game: pong
  demo_episodes: 8
cloning:
  steps: 2000
  learning_rate: 1e-3
train:
  rounds: 20
  validate_every: 20
  buffer_size: 20000
