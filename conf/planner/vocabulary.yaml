# Open-loop options: the stretches of actions that recur in the demonstrations.
defaults:
  - /vocabulary_defaults@_here_
  - _self_

_target_: planners.learned.fit_vocabulary
