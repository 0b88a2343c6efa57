# What both driving envs have.
traffic: reactive  # or replay
max_ticks: 1000
observer:
  _target_: hrl.driving.Observer
  form: neighbours  # or sectors
  neighbours: 6
  radius_m: 50
start_jitter_ticks: 30  # in training, an ego sets out up to this much earlier or later
arrival_reward: 0
collision_reward: -500
select:  # the checkpoint with the highest weighted sum of these validation metrics is kept
  arrival_rate: 1
  at_fault_collision_rate: -1
  rwse_10s_m: -0.02
  accel_jsd: -1
