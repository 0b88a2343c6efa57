# @package _global_
# The SHAIL authors' options, shield, observation and reward.
defaults:
  - shail_gail

env:
  observer:
    form: sectors
cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
  per_tick: 0
train:
  random_share: 0
tuned:
  shielded:
    targets_mps: [0, 1, 2, 4, 6, 8, 10]
    relative: false
    fallback: 0
    shield:
      shape: circle
      margin_long_m: 0
      margin_lat_m: 0
      tail_ticks: 0  # as theirs, it keeps no room to stop, and so can hit a standing car
      tail_decel_mps2: 10
      ignore_followers: false
  gail:
    reward_form: positive
    gradient_penalty: 0
    action_noise: 2  # the seven speeds make accelerations that would give the policy away at once
