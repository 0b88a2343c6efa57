# For a few long options.
defaults:
  - ppo_sparse
  - _self_

n_steps: 4
gamma: 0.97
gae_lambda: 0.8
ent_coef: 0.01
