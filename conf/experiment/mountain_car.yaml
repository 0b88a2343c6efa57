# @package _global_
defaults:
  - gym
  - override /env: mountain_car
