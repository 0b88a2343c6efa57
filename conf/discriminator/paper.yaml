defaults:
  - gail_driving
  - _self_

reward_form: positive
gradient_penalty: 0
action_noise: 2  # its seven speeds make accelerations that would give it away at once
