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
cloning:
  lasting_weight: 0.02
train:
  rounds: 450  # of 250 ticks
  validate_every: 50
  save_every: 50
  expert_share: 0.125
  past_share: 0.7  # or the reward forgets the falls that the policy no longer makes
audit:
  episodes: 10
tuned:
  network:
    hidden: [128, 128]
  sac:
    gamma: 0.99
    ent_coef: 0.015  # cloning would drive a learned one up
  gail:  # for a learner with a replay buffer, and a handful of the expert's ticks
    reward_form: positive
    absorbing_ticks: 99  # without these, a positive reward pays for stalling
    gradient_penalty: 0.4
    steps: 32
    batch_size: 128
