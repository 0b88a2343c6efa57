# @package _global_
# AIRL for driving, with absorbing states: it learns for itself that a collision is a bad end.
# The other keys here are tuned to this reward, so another discriminator leaves them as they were.
defaults:
  - airl@discriminator
  - _self_

discriminator:
  max_logit: 3
  absorbing_ticks: 50
  absorbing_margin: 3
  learning_rate: 3e-3
  steps: 16
  batch_size: 1024
reward:
  env_weight: 0.2
  per_tick: 0
train:
  buffer_size: 400000
  past_share: 0.3
