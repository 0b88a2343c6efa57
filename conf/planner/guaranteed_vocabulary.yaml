# Learned options for driving along a path, with the promise of planner=guaranteed.
defaults:
  - vocabulary
  - _self_

guarantee: {}
