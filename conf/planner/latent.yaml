# Closed-loop options, each a small policy with its own termination, found in the demonstrations.
defaults:
  - /latent_defaults@_here_
  - _self_

_target_: planners.learned.fit_latent
