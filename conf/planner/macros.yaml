# @package _global_
# Atari: each action that the game uses, held for some ticks.
defaults:
  - /macros_defaults@tuned.macros
  - _self_

planner: ${tuned.macros}
tuned:
  macros:
    _target_: planners.atari.MacroActions
