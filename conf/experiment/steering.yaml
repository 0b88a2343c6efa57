# @package _global_
# A driver that steers: `shail` with lane options behind their shield.
defaults:
  - shail
  - override /env: steering
  - override /planner: lanes

env:
  start_jitter_ticks: 0
  standing_reward: -0.7
cloning:
  learning_rate: 8e-3
  lasting_weight: 0.04
reward:
  env_weight: 1
  per_tick: -0.6
train:
  rounds: 160
  validate_every: 80
  buffer_size: 150000
tuned:
  network:  # for five times as many options
    hidden: [128, 128]
  ppo:
    gae_lambda: 0.95
  gail:
    action_noise: [0.15, 0.03]  # on an acceleration in m/s², and on a curvature per metre
    steps: 12
    gradient_penalty: 0.01
