# Each ego sets out when its human did. Only then does the traffic around it fit the demonstrations.
defaults:
  - driving
  - _self_

start_jitter_ticks: 0
