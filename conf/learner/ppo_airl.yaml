# AIRL judges each choice at once, so advantages need not look far ahead.
defaults:
  - ppo_driving
  - _self_

gae_lambda: 0.8
