defaults:
  - network
  - _self_

encoder: planners.atari.NearbyCars
