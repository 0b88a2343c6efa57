# The ego collides with nobody who keeps the assumptions under `guarantee`.
defaults:
  - gentle
  - _self_

guarantee: {}
