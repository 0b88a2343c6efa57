# No absorbing states: with GAIL, the collision penalty says which end is the bad one.
defaults:
  - gail
  - _self_

action_noise: 0.5
max_logit: 3
absorbing_ticks: 0
batch_size: 1024
gradient_penalty: 0.05
learning_rate: 3e-3
