# For a sparse reward, where every tick counts: small rounds, each used many times.
defaults:
  - ppo
  - _self_

learning_rate: 3e-3
anneal: false
n_steps: 16
batch_size: 128
n_epochs: 8
