# Atari: a decision on every tick, for games in which one tick too many is a miss.
defaults:
  - macros
  - _self_

ticks: [1]
