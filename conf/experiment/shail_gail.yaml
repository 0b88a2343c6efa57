# @package _global_
# The default of release 1.0: GAIL with cloning, a collision penalty and a cost of time.
