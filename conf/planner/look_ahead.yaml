# @package _global_
# Atari: `macros` behind a shield that tries them out on a second emulator.
defaults:
  - macros@planner
  - /look_ahead_defaults@planner.shield
  - _self_

env:
  with_state: true
