defaults:
  - /dqn_schema@_here_
  - _self_

_target_: hrl.learners.OptionsDQN
learning_rate: 1e-3
anneal: true
n_steps: 32  # decisions from each env in a round
batch_size: 128
gradient_steps: 48
buffer_size: 200000  # low-level observations
learning_starts: 200
gamma: 0.99  # for each tick
tau: 0.02
exploration_initial_eps: 1.0
exploration_final_eps: 0.05
exploration_fraction: 0.3
max_grad_norm: 10
