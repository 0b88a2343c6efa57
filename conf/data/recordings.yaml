# The recordings in data.path, or else synthetic traffic.
defaults:
  - /data_defaults@_here_
