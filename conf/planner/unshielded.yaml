defaults:
  - relative
  - _self_

shield: null
