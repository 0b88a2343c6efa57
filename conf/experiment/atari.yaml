# @package _global_
# The start for any Atari game: cloning, then adversarial rounds, with no reward of the game's.
defaults:
  - gym
  - override /env: atari
  - override /planner: macros
  - override /policy: wide_network
  - override /learner: ppo
  - override /discriminator: gail

discriminator:
  absorbing_ticks: 0
cloning:
  steps: 4000
  lasting_weight: 1.0
train:
  rounds: 100
  validate_every: 25
  buffer_size: 20000
audit:
  episodes: 4
