"""Hierarchical imitation learning: masked options, shields and learned rewards.

Importing the package registers its Gymnasium envs and loads nothing heavy. The working parts
are in `hrl.options`, `hrl.learners`, `hrl.adversarial`, `hrl.rollouts` and `hrl.driving`.
"""

import gymnasium

__all__: list[str] = []

gymnasium.register("hrl/Atari-v0", entry_point="hrl.atari:make_atari")
gymnasium.register("hrl/Doors-v0", entry_point="hrl.toys.doors:Doors", max_episode_steps=30)
gymnasium.register("hrl/Driving-v0", entry_point="hrl.driving:DrivingEnv")
gymnasium.register("hrl/Highway-v0", entry_point="hrl.highway:HighwayDriving")
gymnasium.register(
    "hrl/TwoGoals-v0", entry_point="hrl.toys.two_goals:TwoGoals", max_episode_steps=60
)
