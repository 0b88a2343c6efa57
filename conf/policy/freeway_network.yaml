defaults:
  - network
  - _self_

encoder: hrl.atari.nearby_cars.NearbyCars
