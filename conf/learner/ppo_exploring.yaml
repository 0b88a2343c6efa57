# For tasks with rare, sharp exceptions to a simple rule: more entropy and more passes.
defaults:
  - ppo
  - _self_

learning_rate: 3e-3
n_epochs: 6
gae_lambda: 0.6
ent_coef: 0.2
