# The discriminator of the run that discriminator.run names. This training never updates it.
defaults:
  - /frozen_defaults@_here_
