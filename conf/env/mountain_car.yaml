defaults:
  - gym
  - _self_

id: MountainCar-v0
expert:
  _target_: planners.MountainCarExpert
