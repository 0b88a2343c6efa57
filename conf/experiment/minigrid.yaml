# @package _global_
# Finds the skills that open a locked door. It needs the extra `minigrid`.
defaults:
  - gym
  - override /planner: latent

env:
  id: hrl/MiniGrid-v0
  kwargs:
    task: MiniGrid-Unlock-v0  # the expert solves only this one
  expert:
    _target_: planners.UnlockExpert
  num_envs: 32
  demo_episodes: 400
  val_episodes: 50
  test_episodes: 200
deterministic: false  # the likeliest choices of a young policy often walk in a circle
cloning:
  steps: 1500
train:
  rounds: 0
tuned:
  latent:
    size: 2
    keep_actions: true  # a later task also needs what no expert has shown
