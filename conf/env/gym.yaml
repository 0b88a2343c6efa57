# Any Gymnasium env. Set env.id, and env.expert or demos=PATH.
defaults:
  - /gym_defaults@_here_
  - _self_

_target_: experiments.tasks.GymTask
