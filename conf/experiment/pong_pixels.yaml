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
  steps: 1500
  learning_rate: 7e-4
train:
  rounds: 10
  validate_every: 10
  buffer_size: 20000
