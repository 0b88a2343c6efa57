# Your own class: set planner._target_, and add its arguments.
_target_: ???
