# @package _global_
# The start for any Atari game: cloning, then adversarial rounds, with no reward of the game's.
defaults:
  - gym
  - override /env: atari
  - override /planner: macros
  - override /policy: deep_network
  - override /learner: ppo_atari
  - override /discriminator: gail_atari

cloning:
  steps: 20000
  lasting_weight: 3
train:
  rounds: 100
  validate_every: 50
  buffer_size: 60000
audit:
  episodes: 4
