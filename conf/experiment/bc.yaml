# @package _global_
# Behavioural cloning of the options alone, run behind the shield.
cloning:
  steps: 4000
train:
  rounds: 0
