# The Atari game that env.game names.
defaults:
  - /atari_defaults@_here_
  - _self_

_target_: experiments.tasks.AtariTask
workers: 2
max_ticks: 108000  # of a tested episode; max_frames usually ends it first
demo_episodes: 16
val_episodes: 4
test_episodes: 16
hide_score: true
sticky: 0.25  # without it, a policy can learn the game by heart
