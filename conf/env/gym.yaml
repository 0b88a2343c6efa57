# The Gymnasium env that env.id names.
defaults:
  - /gym_defaults@_here_
  - _self_

_target_: experiments.tasks.GymTask
