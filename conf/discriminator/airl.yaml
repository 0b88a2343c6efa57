defaults:
  - /airl_schema@_here_
  - /learned@_here_
  - /tick_net@net
  - _self_

_target_: discriminators.Airl
absorbing_ticks: 20  # AIRL's rewards are for decisions, so this counts decisions
