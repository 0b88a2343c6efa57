# Wider margins, since highway-env's vehicles cut corners and change lanes.
defaults:
  - relative
  - _self_

shield:
  margin_long_m: 1
  margin_lat_m: 1
