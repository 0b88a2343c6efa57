# Driving: changes of speed that nothing checks.
defaults:
  - shielded
  - _self_

shield: null
