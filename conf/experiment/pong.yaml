# @package _global_
# Atari's Pong from its RAM.
# The expert acts on one tick in twelve, and to the pixel. So it is cloned from many games, and the
# adversarial rounds take small steps.
defaults:
  - atari

env:
  game: pong
  observation: ram
  ram_bytes: [8, 49, 51, 54, 56, 58, 60]  # a clock, the ball and our paddle
  ram_bits: [[8, 1], [56, 3], [58, 2]]  # the paddle moves on even frames; the ball's speeds are signed
  stack: 2
  demo_episodes: 100
cloning:
  steps: 30000
  learning_rate: 5e-3
  prioritized: true
train:
  rounds: 30
  random_share: 0.2
tuned:
  macros:
    ticks: [1]  # one tick too many is a miss
  ppo:
    learning_rate: 1e-4
