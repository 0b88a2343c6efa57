# For episodes of a few decisions.
defaults:
  - ppo
  - _self_

learning_rate: 3e-3
n_steps: 32
ent_coef: 0.05
