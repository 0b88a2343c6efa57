defaults:
  - dqn
  - _self_

n_steps: 8
batch_size: 512
gradient_steps: 40
buffer_size: 1000000
learning_starts: 20000
tau: 0.03
exploration_initial_eps: 0.1
exploration_final_eps: 0.03
