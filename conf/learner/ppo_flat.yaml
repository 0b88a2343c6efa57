# For driving without options, where a decision is a fifth as long.
defaults:
  - ppo_driving
  - _self_

n_steps: 64
batch_size: 2048
gae_lambda: 0.99
