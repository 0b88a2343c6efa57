# @package _global_
# The default's method, with lane options in the steering env.
defaults:
  - shail
  - override /env: steering
  - override /planner: lanes

cloning:
  steps: 2500
discriminator:
  absorbing_ticks: 0
learner:
  ent_coef: 0.01
reward:
  env_weight: 0.3
  per_tick: -0.4  # an ego that lags behind its human gets hit
train:
  rounds: 60
  keep_best_from: 0.5
