# Deep Q-learning from a replay buffer, for options or discrete actions.
defaults:
  - /dqn_defaults@_here_
  - _self_

_target_: hrl.learners.OptionsDQN
anneal: true
n_steps: 32
gradient_steps: 48
