# @package _global_
# The default with one change: its planner checks nothing.
defaults:
  - shail
  - override /planner: unshielded
