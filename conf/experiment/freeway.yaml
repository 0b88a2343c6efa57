# @package _global_
defaults:
  - atari

env:
  game: freeway
  observation: ram
