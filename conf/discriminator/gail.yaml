defaults:
  - /gail_defaults@_here_
  - _self_

_target_: discriminators.Gail
