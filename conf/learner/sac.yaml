# Soft actor-critic from a replay buffer, for continuous actions.
defaults:
  - /sac_defaults@_here_
  - _self_

_target_: hrl.learners.OptionsSAC
anneal: true
n_steps: 25
gradient_steps: 125
learning_starts: 2000
gamma: 0.97
