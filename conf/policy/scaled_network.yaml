# `network` for PPO and continuous actions, sized by policy.action_units.
defaults:
  - network
  - /scaled_network_defaults@_here_
