# @package _global_
# Learned traffic: every vehicle steers, and no two can collide.
defaults:
  - steering
  - override /env: traffic
  - override /planner: reservations

env:
  standing_reward: 0
  lag_reward: -12  # the learned reward alone lets queues grow, since it cannot see the time
reward:
  per_tick: 0
train:
  rounds: 200
  validate_every: 100
tuned:
  ppo:
    gae_lambda: 0.9
    ent_coef: 0
