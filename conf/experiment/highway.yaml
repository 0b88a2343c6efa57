# @package _global_
# Driving in highway-env. It needs the extra `highway`.
defaults:
  - override /env: gym
  - override /planner: shielded
  - override /discriminator: gail

env:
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
cloning:
  lasting_weight: 0.5
reward:
  env_weight: 20
train:
  rounds: 12
  validate_every: 6
  save_every: 6
audit:
  episodes: 20
tuned:
  shielded:
    shield:  # highway-env's vehicles cut corners and change lanes
      margin_long_m: 1
      margin_lat_m: 1
  gail:
    absorbing_ticks: 0
    action_noise: 0.5
    max_logit: 3
    gradient_penalty: 0.05
    learning_rate: 3e-3
    batch_size: 1024
