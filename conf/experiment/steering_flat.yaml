# @package _global_
# `steering` with no options and no shield, and tuned anew for that.
defaults:
  - shail_gail
  - override /env: steering
  - override /planner: flat
  - override /policy: scaled_network

env:
  standing_reward: -1.5
cloning:
  steps: 6000
train:
  rounds: 40
tuned:
  scaled_network:
    action_units: [1, 0.03]  # a curvature is much smaller than an acceleration
  ppo:  # a decision is a fifth as long as an option
    n_steps: 64
    batch_size: 2048
    gae_lambda: 0.99
  gail:
    action_noise: [0.5, 0.015]  # it can steer as the expert does, so less needs hiding
