# Steering: a rule that follows its lane and its leader.
defaults:
  - /lane_follower_defaults@_here_
  - _self_

_target_: planners.LaneFollower
