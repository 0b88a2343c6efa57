defaults:
  - /constant_schema@_here_
  - _self_

_target_: discriminators.Constant
value: -0.1
