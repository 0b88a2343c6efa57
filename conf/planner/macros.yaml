# Atari: each action that the game uses, held for some ticks.
defaults:
  - /macros_defaults@_here_
  - _self_

_target_: planners.atari.MacroActions
