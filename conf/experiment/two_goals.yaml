# @package _global_
defaults:
  - gym
  - override /env: two_goals
  - override /planner: repeat_1_3

train:
  rounds: 100
