defaults:
  - /network_defaults@_here_
