# Driving: `latent`, with the promise of `guaranteed`.
defaults:
  - latent
  - _self_

guarantee: {}
