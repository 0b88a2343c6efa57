# @package _global_
# Every vehicle on its recorded path. With a map, use `traffic`.
defaults:
  - shail_gail
  - override /env: shared_driving

reward:
  per_tick: -1  # one that waits holds all the others up
train:
  rounds: 80
  save_every: 10
tuned:
  shielded:
    shield:
      margin_long_m: 2.5  # vehicles that stop close to one another's paths lock a junction up
