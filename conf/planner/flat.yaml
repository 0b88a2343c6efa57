# No options: the policy chooses the env's own action at every tick.
_target_: null
