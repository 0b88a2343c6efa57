# The discriminator of another run, which this training uses and never updates.
defaults:
  - /frozen_schema@_here_
  - _self_

run: ???
checkpoint: best
model: null  # that run's settings, copied here so that the new run opens without it
