# For episodes of a few ticks, whose ends would otherwise drown out the way there.
defaults:
  - gail
  - _self_

absorbing_ticks: 30
learning_rate: 3e-3
steps: 16
