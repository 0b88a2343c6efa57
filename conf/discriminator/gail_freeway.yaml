defaults:
  - gail_atari
  - _self_

net:
  encoder: hrl.atari.nearby_cars.NearbyCars
gradient_penalty: 0
steps: 32
batch_size: 256
