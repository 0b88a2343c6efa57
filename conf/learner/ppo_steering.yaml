# Lane options are five times as many as those of driving, and take more exploring.
defaults:
  - ppo_driving
  - _self_

ent_coef: 0.01
gae_lambda: 0.9
