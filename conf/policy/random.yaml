_target_: planners.RandomPolicy
