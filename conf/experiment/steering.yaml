# @package _global_
# Lane options behind their shield, cloning, then PPO on a GAIL reward. With AIRL the driver arrives
# as often here, and is less like the humans.
defaults:
  - shail_gail
  - override /env: steering
  - override /planner: lanes
  - override /learner: ppo_steering
  - override /discriminator: gail_steering

cloning:
  steps: 6000
  lasting_weight: 0.04
reward:
  per_tick: -0.45
train:
  rounds: 60
  keep_best_from: 0.5
