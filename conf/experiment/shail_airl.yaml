# @package _global_
defaults:
  - override /discriminator: airl_driving

reward:  # smaller than shail_gail's, since AIRL pays once a decision and not once a tick
  env_weight: 0.25
  per_tick: -0.05
