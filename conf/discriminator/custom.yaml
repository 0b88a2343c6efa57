# Your own class: set _target_ to its import path, and add its arguments as further keys.
_target_: ???
