# Synthetic traffic, until data.path names recordings.
defaults:
  - /data_defaults@_here_
