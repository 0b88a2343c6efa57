defaults:
  - gail_atari
  - _self_

net:
  encoder: planners.atari.NearbyCars
gradient_penalty: 0
steps: 32
batch_size: 256
