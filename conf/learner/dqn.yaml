# Deep Q-learning of discrete choices. Driving: add cloning.lasting_weight=1.
defaults:
  - /dqn_defaults@_here_
  - _self_

_target_: hrl.learners.OptionsDQN
anneal: true
n_steps: 32
gradient_steps: 48
