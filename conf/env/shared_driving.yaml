# Many of a recording's vehicles under the one policy.
defaults:
  - /shared_driving_schema@_here_
  - /driving_settings@_here_
  - _self_

_target_: experiments.tasks.SharedDrivingTask
num_envs: 80  # scenes, of about six vehicles each
controlled_share: 1.0  # of the vehicles; the others are env.traffic
window_ticks: 1500  # in training, a scene holds the vehicles that appear in so long a stretch
