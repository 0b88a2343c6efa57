# Proximal policy optimisation, for any options or actions.
defaults:
  - /ppo_defaults@_here_
  - _self_

_target_: hrl.learners.OptionsPPO
anneal: true
