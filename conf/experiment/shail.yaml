# @package _global_
# The defaults: relative options behind the box shield, cloning, then adversarial PPO.
