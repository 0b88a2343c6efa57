# @package _global_
# The default with one change: it stops after cloning.
defaults:
  - shail
  - _self_

train:
  rounds: 0
