# Atari: every action for each duration, masked where the game does not use the action.
defaults:
  - /macros_defaults@_here_
  - _self_

_target_: planners.atari.MacroActions
