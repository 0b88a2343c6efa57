# @package _global_
# The start for any Atari game, with the extra `atari`: cloning, then GAIL.
defaults:
  - gym
  - override /env: atari
  - override /planner: macros

cloning:
  steps: 20000
  lasting_weight: 3
train:
  rounds: 100
  validate_every: 50
  buffer_size: 60000
audit:
  episodes: 4
tuned:
  network:
    hidden: [128, 128, 128]
  ppo:  # ticks are dear on an emulator, so each round is used eight times
    learning_rate: 2e-3
    n_epochs: 8
    gamma: 0.97
    gae_lambda: 0.8
  gail:
    absorbing_ticks: 0  # with the score hidden, a game's last screen does not say who has won
    gradient_penalty: 1  # or a scripted expert is told apart at once, and the reward is flat
    learning_rate: 3e-3
