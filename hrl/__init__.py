"""Hierarchical imitation learning: masked options, shields and learned rewards.

Importing the package registers its Gymnasium envs and loads nothing heavy. The working parts
are in `hrl.options`, `hrl.learners`, `hrl.adversarial`, `hrl.rollouts` and `hrl.driving`.

`hrl.load_run` opens a stored run, `hrl.load_test` its test, and `hrl.load_export` an exported
policy. `hrl.audit_reward` judges any reward. These come from the package `experiments`, and are
the one exception to the rule that `hrl` imports no sibling.
"""

import importlib
from typing import TYPE_CHECKING

import gymnasium

from hrl.sibling_packages import our_packages

__all__ = ["Export", "Run", "StoredTest", "audit_reward", "load_export", "load_run", "load_test"]
_HOMES = {
    **dict.fromkeys(("Export", "load_export"), "export.runtime"),
    **dict.fromkeys(("Run", "load_run"), "loading"),
    **dict.fromkeys(("StoredTest", "load_test"), "replay.stored_test"),
    "audit_reward": "auditing.any_reward",
}

if TYPE_CHECKING:
    from experiments.auditing.any_reward import audit_reward
    from experiments.export.runtime import Export, load_export
    from experiments.loading import Run, load_run
    from experiments.replay.stored_test import StoredTest, load_test
else:

    def __getattr__(name):
        """Import those names when they are first used, since they need much else."""
        if name not in __all__:
            raise AttributeError(f"module 'hrl' has no attribute {name!r}")
        with our_packages():
            return getattr(importlib.import_module(f"experiments.{_HOMES[name]}"), name)


gymnasium.register("hrl/Atari-v0", entry_point="hrl.atari:make_atari")
gymnasium.register("hrl/Cubes-v0", entry_point="hrl.toys.cubes:Cubes", max_episode_steps=500)
gymnasium.register("hrl/Doors-v0", entry_point="hrl.toys.doors:Doors", max_episode_steps=30)
gymnasium.register("hrl/Driving-v0", entry_point="hrl.driving:DrivingEnv")
gymnasium.register(
    "hrl/FourRooms-v0", entry_point="hrl.toys.four_rooms:FourRooms", max_episode_steps=1000
)
gymnasium.register("hrl/Highway-v0", entry_point="hrl.highway:HighwayDriving")
gymnasium.register("hrl/MiniGrid-v0", entry_point="hrl.toys.minigrid:MiniGridObjects")
gymnasium.register("hrl/Rooms-v0", entry_point="hrl.toys.rooms:Rooms", max_episode_steps=200)
gymnasium.register("hrl/Steering-v0", entry_point="hrl.driving:SteeringEnv")
gymnasium.register(
    "hrl/TwoGoals-v0", entry_point="hrl.toys.two_goals:TwoGoals", max_episode_steps=60
)
