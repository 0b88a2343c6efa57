defaults:
  - gail_driving
  - _self_

reward_form: positive
