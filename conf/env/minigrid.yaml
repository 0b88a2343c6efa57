# It needs the extra `minigrid`. The expert solves only this task.
defaults:
  - gym
  - _self_

id: hrl/MiniGrid-v0
kwargs:
  task: MiniGrid-Unlock-v0
expert:
  _target_: planners.UnlockExpert
num_envs: 32
demo_episodes: 400
val_episodes: 50
test_episodes: 200
