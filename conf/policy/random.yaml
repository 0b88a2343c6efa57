_target_: hrl.chance.RandomPolicy
