# @package _global_
# Atari's Freeway from its RAM.
defaults:
  - atari

env:
  game: freeway
  observation: ram
  ram_bytes: [14, 106, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117]  # the chicken and the cars
  stack: 1
  demo_episodes: 12
  demo_sticky: 0.1
cloning:
  steps: 10000
