defaults:
  - gail_driving
  - _self_

reward_form: positive
gradient_penalty: 0
