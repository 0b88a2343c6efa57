# A neural network, which the learner trains.
defaults:
  - /network_defaults@_here_
