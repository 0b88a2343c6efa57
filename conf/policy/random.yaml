_target_: hrl.rollouts.RandomPolicy
