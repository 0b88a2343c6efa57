# @package _global_
defaults:
  - atari

env:
  game: pong
  observation: ram
  demo_episodes: 40
