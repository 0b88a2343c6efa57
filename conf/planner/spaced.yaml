# For learned traffic. Vehicles that stop close to one another's paths lock a junction up.
defaults:
  - relative
  - _self_

shield:
  margin_long_m: 2.5
