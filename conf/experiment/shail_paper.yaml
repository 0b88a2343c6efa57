# @package _global_
# The SHAIL authors' options, shield, observation and reward, with no cloning and no penalty.
defaults:
  - override /planner: paper
  - override /discriminator: paper

planner:
  shield:
    tail_ticks: 0  # as theirs, it keeps no room to stop
env:
  observer:
    form: sectors
cloning:
  steps: 0
  lasting_weight: 0
reward:
  env_weight: 0
  per_tick: 0
train:
  random_share: 0
