# @package _global_
# `shail` with a constant for the learned reward, and tuned anew for that.
defaults:
  - shail
  - override /discriminator: constant

cloning:
  lasting_weight: 0.55
reward:
  env_weight: 1.13
  per_tick: -1.19
tuned:
  ppo:
    learning_rate: 2e-3
    ent_coef: 0.003
    gae_lambda: 0.97
search:
  space:
    - cloning.lasting_weight=tag(log,interval(0.05,1))
    - reward.per_tick=interval(-1.2,0)
    - reward.env_weight=tag(log,interval(0.1,2))
    - learner.gae_lambda=interval(0.8,0.98)
