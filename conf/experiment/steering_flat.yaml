# @package _global_
# `steering` with no options and no shield, and tuned anew for that.
defaults:
  - shail_gail
  - /scaled_network_defaults@tuned.network
  - override /env: steering
  - override /planner: flat

env:
  standing_reward: -1.5
cloning:
  steps: 6000
train:
  rounds: 40
tuned:
  network:
    action_units: [1, 0.03]  # a curvature is much smaller than an acceleration
  ppo:  # a decision is a fifth as long as an option
    n_steps: 64
    batch_size: 2048
    gae_lambda: 0.99
  gail:
    action_noise: [0.5, 0.015]  # it can steer as the expert does, so less needs hiding
