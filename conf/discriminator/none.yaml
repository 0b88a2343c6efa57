# No learned reward. With reward.env_weight=1 that is plain reinforcement learning.
defaults:
  - constant
  - _self_

value: 0
