# With foresight: the ego brakes early and gently, and does not stop in another's way.
defaults:
  - relative
  - _self_

foresight: {}
