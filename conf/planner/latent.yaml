# @package _global_
# Options found in the demonstrations, each a small policy with its own end.
defaults:
  - /latent_defaults@tuned.latent
  - _self_

planner: ${tuned.latent}
tuned:
  latent:
    _target_: planners.learned.fit_latent
