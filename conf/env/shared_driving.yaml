# Many of a recording's vehicles under the one policy.
defaults:
  - /shared_driving_defaults@_here_
  - /driving_settings@_here_
  - _self_

_target_: experiments.tasks.SharedDrivingTask
num_envs: 80  # scenes, of about six vehicles each
window_ticks: 1500
