# @package _global_
# Learned traffic: `steering` with every vehicle under the policy, and reservations for a shield.
defaults:
  - steering
  - override /env: traffic
  - override /planner: reservations
