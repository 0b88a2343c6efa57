defaults:
  - /rule_defaults@_here_
  - _self_

_target_: planners.ShieldedCruise
