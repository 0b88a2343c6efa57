# Many vehicles of a recording choose their speeds, all by the one policy.
defaults:
  - /shared_driving_defaults@_here_
  - _self_

_target_: experiments.tasks.SharedDrivingTask
num_envs: 80  # scenes, of about six vehicles each
window_ticks: 1500
start_jitter_ticks: 30
arrival_reward: 0
collision_reward: -500
select:
  arrival_rate: 1
  at_fault_collision_rate: -1
  rwse_10s_all_m: -0.02
