# @package _global_
# Finds the skills of an expert in a maze, and clones its choices among them.
defaults:
  - gym
  - override /planner: latent

env:
  id: hrl/Rooms-v0
  kwargs:
    goal: [2, 2]
  expert:
    _target_: planners.RoomsExpert
    goal: ${env.kwargs.goal}
  num_envs: 32
  max_ticks: 200
  demo_episodes: 400
  val_episodes: 100
  test_episodes: 200
deterministic: false  # as the expert is not
cloning:
  steps: 1500
train:
  rounds: 0
