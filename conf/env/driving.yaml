defaults:
  - /driving_defaults@_here_
  - /driving_settings@_here_
  - _self_

_target_: experiments.tasks.DrivingTask
num_envs: 512
