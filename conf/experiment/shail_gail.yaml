# @package _global_
# `shail` with GAIL, no ramps and no foresight, and tuned for that.
defaults:
  - shail
  - override /planner: shielded
  - override /discriminator: gail

smooth: false
env:
  start_jitter_ticks: 30
cloning:
  steps: 1500
  learning_rate: 2e-3
  lasting_weight: 0.02
reward:
  env_weight: 1
  per_tick: -0.25
train:
  rounds: 150
  validate_every: 10
  keep_best_from: 0
  buffer_size: 150000
  past_share: 0
tuned:
  ppo:
    learning_rate: 2e-3
    ent_coef: 0.003
    gae_lambda: 0.95
  airl:
    steps: 16
