# A rule for steering. `hrl search` cannot tune a rule; sweep its keys with `hrl evaluate -m`.
defaults:
  - /lane_follower_defaults@_here_
  - _self_

_target_: planners.LaneFollower
