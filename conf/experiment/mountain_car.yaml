# @package _global_
# MountainCar from demonstrations alone.
defaults:
  - gym

env:
  id: MountainCar-v0
  expert:
    _target_: planners.MountainCarExpert
