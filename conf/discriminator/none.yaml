# No learned reward. Give reward.env_weight=1 to train on the env's own.
defaults:
  - constant
  - _self_

value: 0
