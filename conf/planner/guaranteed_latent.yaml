# Learned options for driving along a path, with the promise of planner=guaranteed.
defaults:
  - latent
  - _self_

guarantee: {}
