# @package _global_
# A toy task with doors and keys, whose observation has a list inside a Dict.
defaults:
  - gym

env:
  id: hrl/Doors-v0
  expert:
    _target_: planners.DoorsExpert
  num_envs: 32
  demo_episodes: 2000
  val_episodes: 100
  test_episodes: 500
train:
  rounds: 100
  validate_every: 20
tuned:
  repeat:
    ticks: [1, 3]
  ppo:
    learning_rate: 3e-3
    n_steps: 32
    ent_coef: 0.05
  gail:
    absorbing_ticks: 30  # or the end of so short an episode drowns out the way there
    learning_rate: 3e-3
    steps: 16
