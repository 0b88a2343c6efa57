# Driving: `foresight`, with no collision while others keep its assumptions.
defaults:
  - foresight
  - _self_

guarantee: {}
