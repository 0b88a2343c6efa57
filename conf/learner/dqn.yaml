# @package _global_
# Deep Q-learning from a replay buffer, for options or discrete actions.
defaults:
  - /dqn_defaults@tuned.dqn
  - _self_

learner: ${tuned.dqn}
tuned:
  dqn:
    _target_: hrl.learners.OptionsDQN
    anneal: true
    n_steps: 32
    gradient_steps: 48
