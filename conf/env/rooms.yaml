defaults:
  - gym
  - _self_

id: hrl/Rooms-v0
kwargs:
  goal: [2, 2]
expert:
  _target_: planners.RoomsExpert
  goal: ${env.kwargs.goal}
num_envs: 32
max_ticks: 200
demo_episodes: 400
val_episodes: 100
test_episodes: 200
