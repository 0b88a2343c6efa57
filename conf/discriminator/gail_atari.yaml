defaults:
  - gail
  - _self_

absorbing_ticks: 0  # with the score hidden, a game's last screen does not say who has won
gradient_penalty: 1  # or a scripted expert is told apart at once, and the reward is flat
learning_rate: 3e-3
