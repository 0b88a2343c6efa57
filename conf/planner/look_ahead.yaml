# @package _global_
# Atari: `macros` behind a shield that tries them out on a second emulator.
defaults:
  - macros
  - _self_

env:
  with_state: true
planner:
  shield:
    _target_: planners.atari.LookAhead
    tail_ticks: 6
