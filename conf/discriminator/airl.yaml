# @package _global_
# Adversarial inverse reinforcement learning: a reward for each decision.
defaults:
  - /airl_defaults@tuned.airl
  - _self_

discriminator: ${tuned.airl}
tuned:
  airl:
    _target_: discriminators.Airl
    absorbing_ticks: 20  # AIRL's rewards are for decisions, so this counts decisions
