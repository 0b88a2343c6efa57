# On a CPU, every pass through a CNN counts.
defaults:
  - gail_atari
  - _self_

gradient_penalty: 0
learning_rate: 5e-4
batch_size: 128
