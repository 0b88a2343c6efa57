# @package _global_
# The start for your own env with continuous actions: `gym` with SAC.
defaults:
  - gym
  - override /planner: flat
  - override /learner: sac

env:
  num_envs: 10
  val_episodes: 2
  test_episodes: 20
train:
  rounds: 450  # of 250 ticks
  validate_every: 50
  save_every: 50
  expert_share: 0.125
audit:
  episodes: 10
tuned:
  network:
    hidden: [128, 128]
  gail:  # for a learner with a replay buffer, and a handful of the expert's ticks
    reward_form: positive
    absorbing_ticks: 99  # without these, a positive reward pays for stalling
    gradient_penalty: 0.4
    steps: 32
    batch_size: 128
