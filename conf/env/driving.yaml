# One ego chooses its speed along its human's path.
defaults:
  - /driving_defaults@_here_
  - /driving_scores@_here_
  - _self_

_target_: experiments.tasks.DrivingTask
num_envs: 512
