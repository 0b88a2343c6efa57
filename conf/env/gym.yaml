defaults:
  - /gym_schema@_here_
  - _self_

_target_: experiments.tasks.GymTask
id: ???  # a registered id, or module:Class
kwargs: {}
max_len: null  # bounds the Sequences of its observation: one number, or one for each path
num_envs: 16
workers: 0  # processes that the envs run in; 0 for this one
max_ticks: 10000
expert: null  # a flat policy, as {_target_: ...}; without one, give demos=PATH
demo_episodes: 50
val_episodes: 30
test_episodes: 100
select_by_return: true  # keep the checkpoint of the best validation return; false: the last
info_means: {}  # further metrics, each the mean of a key of the episodes' last info
