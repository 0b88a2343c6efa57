defaults:
  - gym
  - _self_

id: hrl/Highway-v0
kwargs:
  scene: roundabout  # or intersection, or motorway
num_envs: 8
expert:
  _target_: planners.ShieldedCruise
  speed_mps: 9
  planner:
    _target_: planners.VelocityPlanner
    shield:
      _target_: planners.Shield
      margin_long_m: 1
      margin_lat_m: 1
demo_episodes: 60
val_episodes: 20
test_episodes: 200
info_means:
  collision_rate: crashed
  distance_m: distance_m
