# @package _global_
# Behavioural cloning of the options alone, run behind the shield.
train:
  rounds: 0
