# Each ego sets out when its human did. Only then does the traffic around it fit the demonstrations.
defaults:
  - driving
  - _self_

start_jitter_ticks: 0
select:
  rwse_10s_m: 0
  rwse_10s_all_m: -0.02
