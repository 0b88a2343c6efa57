# @package _global_
# Behavioural cloning of the lane options alone, run behind their shield.
defaults:
  - steering

train:
  rounds: 0
