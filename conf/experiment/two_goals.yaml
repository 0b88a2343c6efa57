# @package _global_
# A grid on which only the demonstrations show which goal is right.
defaults:
  - gym

env:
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
train:
  rounds: 200
  validate_every: 200
tuned:
  repeat:
    ticks: [1, 3]
  network:
    hidden: [128, 128]
  ppo:  # a simple rule has rare, sharp exceptions here: more entropy and more passes
    learning_rate: 3e-3
    n_epochs: 6
    gae_lambda: 0.6
    ent_coef: 0.2
  gail:
    absorbing_ticks: 30  # or the end of so short an episode drowns out the way there
    learning_rate: 3e-3
    steps: 16
