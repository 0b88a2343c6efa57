"""Hierarchical imitation learning: masked options, shields and learned rewards.

Importing the package registers its Gymnasium envs and loads nothing heavy. The working parts
are in `hrl.options`, `hrl.learners`, `hrl.adversarial`, `hrl.rollouts` and `hrl.driving`.

`hrl.load_run` opens a stored run. It comes from the package `experiments`, which is the one
exception to the rule that `hrl` imports none of its sibling packages.
"""

import importlib
from typing import TYPE_CHECKING

import gymnasium

from hrl.sibling_packages import our_packages

__all__ = ["Run", "load_run"]

if TYPE_CHECKING:
    from experiments.loading import Run, load_run
else:

    def __getattr__(name):
        """Import `load_run` and `Run` when they are first used, since they need torch."""
        if name not in __all__:
            raise AttributeError(f"module 'hrl' has no attribute {name!r}")
        with our_packages():
            return getattr(importlib.import_module("experiments.loading"), name)


gymnasium.register("hrl/Atari-v0", entry_point="hrl.atari:make_atari")
gymnasium.register("hrl/Doors-v0", entry_point="hrl.toys.doors:Doors", max_episode_steps=30)
gymnasium.register("hrl/Driving-v0", entry_point="hrl.driving:DrivingEnv")
gymnasium.register("hrl/Highway-v0", entry_point="hrl.highway:HighwayDriving")
gymnasium.register(
    "hrl/TwoGoals-v0", entry_point="hrl.toys.two_goals:TwoGoals", max_episode_steps=60
)
