# @package _global_
# `freeway` with no cloning, and tuned anew for that.
defaults:
  - freeway

env:
  num_envs: 4
cloning:
  steps: 0
  lasting_weight: 0
train:
  rounds: 60
  validate_every: 60
  buffer_size: 10000
tuned:
  macros:
    ticks: [1]
  network:
    encoder: hrl.atari.nearby_cars.NearbyCars  # all ten cars together are a clock
    hidden: [64, 64]
  ppo:  # whether to wait is a matter of the next few ticks
    n_steps: 256
    gamma: 0.8
    gae_lambda: 0.6
    ent_coef: 0.03
  gail:
    net:
      encoder: hrl.atari.nearby_cars.NearbyCars
    gradient_penalty: 0
    steps: 32
    batch_size: 256
