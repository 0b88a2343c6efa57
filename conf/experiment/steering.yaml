# @package _global_
# A driver that steers: `shail` with lane options behind their shield.
defaults:
  - shail
  - override /env: steering
  - override /planner: lanes

env:
  start_jitter_ticks: 0
  standing_reward: 0
cloning:
  lasting_weight: 0.03
reward:
  env_weight: 1.5
  per_tick: -0.2  # or it lags, since this shield brakes for lanes that others may not take
train:
  rounds: 100
  validate_every: 50
  buffer_size: 150000
tuned:
  ppo:
    learning_rate: 2e-3
    ent_coef: 0.01
  gail:
    action_noise: [0.15, 0.03]  # on an acceleration in m/s², and on a curvature per metre
    steps: 12
    gradient_penalty: 0.01
