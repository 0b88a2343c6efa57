# @package _global_
# The default without its shield.
defaults:
  - override /planner: unshielded
