# One ego chooses its speed along its human's path.
defaults:
  - /driving_defaults@_here_
  - _self_

_target_: experiments.tasks.DrivingTask
num_envs: 512
arrival_reward: 0
collision_reward: -500
select:
  arrival_rate: 1
  at_fault_collision_rate: -1
  rwse_10s_all_m: -0.02
