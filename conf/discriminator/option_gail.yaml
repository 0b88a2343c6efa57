# GAIL that also sees which option runs, for options that go on learning.
defaults:
  - /gail_defaults@_here_
  - _self_

_target_: discriminators.OptionGail
