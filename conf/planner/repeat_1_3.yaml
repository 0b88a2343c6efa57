defaults:
  - repeat
  - _self_

ticks: [1, 3]
