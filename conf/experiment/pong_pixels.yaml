# @package _global_
# Sized for a CPU, on which every pass through a CNN counts.
defaults:
  - atari

env:
  game: pong
  demo_episodes: 8
policy:
  hidden: [256]
learner:
  learning_rate: 2e-4
  n_epochs: 2
discriminator:
  learning_rate: 5e-4
  gradient_penalty: 0
  batch_size: 128
cloning:
  steps: 2000
  learning_rate: 1e-3
train:
  rounds: 20
  validate_every: 20
  buffer_size: 20000
