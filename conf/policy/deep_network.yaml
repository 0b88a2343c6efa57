defaults:
  - network
  - _self_

hidden: [128, 128, 128]
