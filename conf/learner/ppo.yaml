# @package _global_
# Proximal policy optimisation, for any options or actions.
defaults:
  - /ppo_defaults@tuned.ppo
  - _self_

learner: ${tuned.ppo}
tuned:
  ppo:
    _target_: hrl.learners.OptionsPPO
    anneal: true
