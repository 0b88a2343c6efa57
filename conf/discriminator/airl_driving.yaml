defaults:
  - airl
  - _self_

absorbing_ticks: 0
steps: 16
