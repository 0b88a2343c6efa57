# The tuned values that both driving envs share.
defaults:
  - driving_keys
  - _self_

start_jitter_ticks: 30
arrival_reward: 0
collision_reward: -500
select:
  arrival_rate: 1
  at_fault_collision_rate: -1
  rwse_10s_all_m: -0.02
