# A reward net of the `imitation` library, trained by our loop.
defaults:
  - /any_net_schema@_here_
  - /learned@_here_
  - _self_

_target_: discriminators.Gail
objective: gail
action_noise: 0
net:
  _target_: discriminators.imitation_net
  kind: BasicRewardNet
