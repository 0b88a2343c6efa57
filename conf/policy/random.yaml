# Any option that the planner allows. With planner=flat, any of the env's actions.
_target_: planners.RandomOptions
