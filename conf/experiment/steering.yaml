# @package _global_
# Lane options behind their shield, cloning, then PPO on a GAIL reward. With AIRL the driver arrives
# as often here, and is less like the humans.
defaults:
  - shail_gail
  - override /env: steering
  - override /planner: lanes

cloning:
  steps: 6000
discriminator:
  action_noise: [0.5, 0.03]
learner:
  ent_coef: 0.01
  gae_lambda: 0.9
reward:
  per_tick: -0.35
train:
  rounds: 60
  keep_best_from: 0.5
