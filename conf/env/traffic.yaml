# The policy steers every vehicle to its goal. Recordings need a map.
defaults:
  - /traffic_defaults@_here_
  - /driving_scores@_here_
  - _self_

_target_: experiments.tasks.TrafficTask
num_envs: 128  # scenes, of about eight vehicles each
window_ticks: 600
observer:
  form: lanes
select:
  at_fault_collision_rate: 0
