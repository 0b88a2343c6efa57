defaults:
  - /ppo_schema@_here_
  - _self_

_target_: hrl.learners.OptionsPPO
learning_rate: 1e-3
anneal: true
n_steps: 64  # decisions from each env in a round
batch_size: 256
n_epochs: 4
gamma: 0.99  # for each tick
gae_lambda: 0.95
clip_range: 0.2
ent_coef: 0.01
vf_coef: 0.5
max_grad_norm: 0.5
