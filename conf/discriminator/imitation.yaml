# A reward net of the `imitation` library, trained by our loop.
defaults:
  - /any_net_defaults@_here_
  - _self_

_target_: discriminators.Gail
net:
  _target_: discriminators.imitation_net
  kind: BasicRewardNet
