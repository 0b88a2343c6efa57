# @package _global_
# A robot arm moves two cubes, with servos from 20 episodes of an oracle.
defaults:
  - gym
  - override /planner: latent

env:
  id: hrl/Cubes-v0
  expert:
    _target_: planners.CubesExpert
  max_ticks: 500
  num_envs: 8
  demo_episodes: 20
  val_episodes: 4
  test_episodes: 30
  select_by_return: false  # the env's reward only scores
cloning:
  steps: 1000
train:
  rounds: 0
tuned:
  latent:
    size: 16
    servo_features: 2
