# The ego steers too, to where its human went. It needs a Lanelet2 map.
defaults:
  - driving_on_time
  - _self_

_target_: experiments.tasks.SteeringTask
observer:
  form: lanes
select:
  rwse_10s_all_m: 0
  at_fault_collision_rate: 0
  ade_5s_m: -0.1
  accel_jsd: -0.2
