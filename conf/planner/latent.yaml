# Options found in the demonstrations, each a small policy with its own end.
defaults:
  - /latent_defaults@_here_
  - _self_

_target_: planners.learned.fit_latent
smooth: ${smooth}
