# `network` for PPO, with policy.action_units for continuous actions of different sizes.
defaults:
  - network
  - /scaled_network_defaults@_here_
