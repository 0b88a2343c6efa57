# The ego steers too, to where its human went. It needs a Lanelet2 map.
defaults:
  - /steering_defaults@_here_
  - /driving_settings@_here_
  - _self_

_target_: experiments.tasks.SteeringTask
num_envs: 512
observer:
  form: lanes
standing_reward: -3  # or a policy waits for ever where some humans waited for long
select:
  rwse_10s_all_m: 0
  at_fault_collision_rate: 0
  ade_5s_m: -0.1
