defaults:
  - network
  - _self_

hidden: [256]  # after the convolutions
