# Driving: `shielded`, but it brakes early and does not stop in another's way.
defaults:
  - shielded
  - _self_

foresight: {}
