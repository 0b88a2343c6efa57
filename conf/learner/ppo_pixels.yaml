# On a CPU, every pass through a CNN counts.
defaults:
  - ppo_atari
  - _self_

learning_rate: 2e-4
n_epochs: 2
