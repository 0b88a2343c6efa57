# Adversarial inverse reinforcement learning: a reward for each decision.
defaults:
  - /airl_defaults@_here_
  - _self_

_target_: discriminators.Airl
absorbing_ticks: 20  # AIRL's rewards are for decisions, so this counts decisions
