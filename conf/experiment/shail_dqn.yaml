# @package _global_
defaults:
  - override /learner: dqn_driving

cloning:
  lasting_weight: 1.0
