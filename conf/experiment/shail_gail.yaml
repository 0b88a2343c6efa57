# @package _global_
# `shail` with GAIL and no foresight, and with penalties tuned for that.
defaults:
  - shail
  - override /planner: shielded
  - override /discriminator: gail

env:
  start_jitter_ticks: 30
reward:
  env_weight: 1
  per_tick: -0.25  # a cost of time: an ego that lags behind its human gets hit
train:
  rounds: 150
  keep_best_from: 0
  buffer_size: 150000
  past_share: 0
tuned:
  ppo:
    gae_lambda: 0.95
