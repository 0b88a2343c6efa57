# The reward of the run that discriminator.run names, never updated.
defaults:
  - /frozen_defaults@_here_
