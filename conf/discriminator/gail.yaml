defaults:
  - /gail_schema@_here_
  - /learned@_here_
  - /tick_net@net
  - _self_

_target_: discriminators.Gail
objective: gail
action_noise: 0  # on both sides' continuous actions
