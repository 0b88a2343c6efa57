# One ego steers to where its human went. Recordings need a Lanelet2 map.
defaults:
  - /steering_defaults@_here_
  - /driving_scores@_here_
  - _self_

_target_: experiments.tasks.SteeringTask
num_envs: 512
observer:
  form: lanes
start_jitter_ticks: 30
standing_reward: -3  # or a policy waits for ever where some humans waited for long
select:
  at_fault_collision_rate: 0
  rwse_10s_all_m: 0
  ade_5s_m: -0.1
