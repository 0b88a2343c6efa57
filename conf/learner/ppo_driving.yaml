# Ticks are cheap in the batched simulator: large rounds, each used twice.
defaults:
  - ppo
  - _self_

n_steps: 24
batch_size: 1024
n_epochs: 2
gamma: 0.995
ent_coef: 0.003
