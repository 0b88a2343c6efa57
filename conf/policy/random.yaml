# Any option that the planner allows, or any action if it is flat.
_target_: planners.RandomOptions
