# @package _global_
# A driver that steers: lane options behind their shield, cloning, then GAIL.
# With AIRL it arrives as often, and is less like the humans.
defaults:
  - shail_gail
  - override /env: steering
  - override /planner: lanes

smooth: null  # as in `shail`
cloning:
  steps: 6000
  lasting_weight: 0.04
reward:
  per_tick: -0.45
train:
  rounds: 60
  keep_best_from: 0.5
tuned:
  ppo:  # lane options are five times as many as those of driving, and take more exploring
    ent_coef: 0.01
    gae_lambda: 0.9
  gail:  # sharper than in driving, which keeps the driver nearer to the humans
    action_noise: [0.5, 0.03]  # on an acceleration in m/s², and on a curvature per metre
    steps: 24
    gradient_penalty: 0.01
