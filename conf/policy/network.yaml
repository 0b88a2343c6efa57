# @package _global_
# A neural network, which the learner trains.
defaults:
  - /network_defaults@tuned.network
  - _self_

policy: ${tuned.network}
