# For a learner with a replay buffer, and a handful of the expert's ticks.
defaults:
  - gail
  - _self_

reward_form: positive
absorbing_ticks: 0
gradient_penalty: 0.4
steps: 32
batch_size: 128
