# @package _global_
defaults:
  - atari

env:
  game: pong
  observation: ram
  # The ball and the paddles. Among the other bytes are clocks, which tell the sides apart.
  ram_bytes: [49, 50, 51, 54, 56, 58]
  demo_episodes: 40
