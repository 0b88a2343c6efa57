# @package _global_
# `steering` in a synthetic town with traffic lights and turning traffic.
defaults:
  - steering
  - _self_

data:
  synthetic:
    road: town
train:
  rounds: 80
  validate_every: 40
