# Options found in the demonstrations, each a stretch of actions that recurs.
defaults:
  - /vocabulary_defaults@_here_
  - _self_

_target_: planners.learned.fit_vocabulary
smooth: ${smooth}
