# A rule for steering. docs/results/steering.md says how its defaults were chosen.
defaults:
  - /lane_follower_defaults@_here_
  - _self_

_target_: planners.LaneFollower
