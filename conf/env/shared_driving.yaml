# Many vehicles of a recording choose their speeds, all by the one policy.
defaults:
  - /shared_driving_defaults@_here_
  - /driving_scores@_here_
  - _self_

_target_: experiments.tasks.SharedDrivingTask
num_envs: 80  # scenes, of about six vehicles each
window_ticks: 1500
start_jitter_ticks: 30
