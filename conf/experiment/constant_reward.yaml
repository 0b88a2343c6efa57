# @package _global_
# `shail` with a constant for the learned reward, and tuned anew for that.
defaults:
  - shail
  - override /discriminator: constant

cloning:
  lasting_weight: 0.3
reward:
  env_weight: 1
  per_tick: -0.3
tuned:
  ppo:
    gae_lambda: 0.95
search:
  space:
    - cloning.lasting_weight=tag(log,interval(0.01,1))
    - reward.per_tick=interval(-0.6,0)
    - reward.env_weight=tag(log,interval(0.1,2))
    - learner.gae_lambda=interval(0.7,0.98)
