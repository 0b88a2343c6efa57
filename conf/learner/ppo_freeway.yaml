# Whether to wait is a matter of the next few ticks.
defaults:
  - ppo_atari
  - _self_

n_steps: 256
gamma: 0.8
gae_lambda: 0.6
ent_coef: 0.03
