# AIRL for driving, with absorbing states: it learns for itself that a collision is a bad end.
defaults:
  - airl
  - _self_

max_logit: 3
absorbing_ticks: 50
absorbing_margin: 3
learning_rate: 3e-3
steps: 16
batch_size: 1024
