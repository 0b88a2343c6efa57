defaults:
  - gym
  - _self_

id: hrl/TwoGoals-v0
kwargs:
  goal: red
expert:
  _target_: planners.TwoGoalsExpert
  goal: ${env.kwargs.goal}
demo_episodes: 500
val_episodes: 100
test_episodes: 500
