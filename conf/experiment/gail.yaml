# @package _global_
# A flat policy with continuous accelerations: no options and no shield.
defaults:
  - override /planner: flat
  - override /learner: ppo_flat
