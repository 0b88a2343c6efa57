defaults:
  - gym
  - _self_

id: hrl/Doors-v0
expert:
  _target_: planners.DoorsExpert
num_envs: 32
demo_episodes: 2000
val_episodes: 100
test_episodes: 500
