# Driving: `vocabulary`, with the promise of `guaranteed`.
defaults:
  - vocabulary
  - _self_

guarantee: {}
