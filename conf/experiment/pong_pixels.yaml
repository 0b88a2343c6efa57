# @package _global_
# Atari's Pong from its screen.
# On a CPU, every pass through a convolutional network counts.
defaults:
  - atari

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
tuned:
  network:
    hidden: [256]  # after the convolutions
  ppo:
    learning_rate: 2e-4
    n_epochs: 2
  gail:
    gradient_penalty: 0
    learning_rate: 5e-4
    batch_size: 128
