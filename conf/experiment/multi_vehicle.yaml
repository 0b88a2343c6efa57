# @package _global_
# Learned traffic: the default's policy and discriminator, with every vehicle under the policy.
defaults:
  - override /env: shared_driving
