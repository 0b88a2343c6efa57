# The SHAIL authors' options and shield. Theirs has tail_ticks=0, and so can hit a standing car.
defaults:
  - relative
  - _self_

targets_mps: [0, 1, 2, 4, 6, 8, 10]
relative: false
fallback: 0
shield:
  shape: circle
  margin_long_m: 0
  margin_lat_m: 0
  tail_ticks: 1
  tail_decel_mps2: 10
  ignore_followers: false
