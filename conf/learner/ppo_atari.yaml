# Ticks are dear on an emulator: each round is used eight times.
defaults:
  - ppo
  - _self_

learning_rate: 2e-3
n_epochs: 8
gamma: 0.97
gae_lambda: 0.8
