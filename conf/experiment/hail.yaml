# @package _global_
# shail_gail without its shield.
defaults:
  - override /planner: unshielded
