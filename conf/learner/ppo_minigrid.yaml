# For two skills among single actions.
defaults:
  - ppo_sparse
  - _self_

clip_range: 0.4
ent_coef: 0.01
