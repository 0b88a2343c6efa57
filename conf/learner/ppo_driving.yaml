# Ticks are cheap in the batched simulator: large rounds, each used twice.
defaults:
  - ppo
  - _self_

learning_rate: 2e-3
n_steps: 24
batch_size: 1024
n_epochs: 2
ent_coef: 0.003
