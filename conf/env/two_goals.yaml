defaults:
  - gym
  - _self_

id: hrl/TwoGoals-v0
kwargs:
  goal: red
expert:
  _target_: planners.TwoGoalsExpert
  goal: ${env.kwargs.goal}
num_envs: 32
demo_episodes: 1000
val_episodes: 100
test_episodes: 500
