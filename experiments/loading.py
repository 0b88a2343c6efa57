"""A finished run as Python objects."""

from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.experiment import Wiring
from experiments.runs.checkpoints import read_checkpoint, restore
from experiments.runs.trust import open_config
from hrl.errors import InputError
from hrl.external import Controller, PolicyServer
from hrl.learners import OptionsPolicy
from hrl.options.batches.gym_batch import find_method
from hrl.protocols import Planner
from hrl.trees import flat_space


class Run:
    """What `load_run` gives.

    Attributes:
        config: its settings, as plain data.
        policy: the trained network, a Stable-Baselines3 policy.
        planner: its options and shield, or `None` for a flat policy.
        round: after which the checkpoint was written.
    """

    def __init__(self, folder: Path, wiring: Wiring, checkpoint: str = "best") -> None:
        self._wiring, self._checkpoint = wiring, read_checkpoint(folder, checkpoint)
        self.config: dict[str, Any] = wiring.config
        self.round: int = self._checkpoint["round"]
        self.planner: Planner | None = wiring.planner
        self.policy: OptionsPolicy = wiring.untrained_policy()
        self.policy.rng = np.random.default_rng(self.config["seed"])
        restore(self.policy, self._checkpoint, "policy")

    @cached_property
    def discriminator(self) -> Any:
        """As it was when the checkpoint was written."""
        discriminator = self._wiring.discriminator(self.policy)
        restore(discriminator, self._checkpoint, "discriminator")
        return discriminator

    def check_spaces(self, env: Any) -> None:
        """Refuse an env whose low-level spaces are not those that this run has learned on."""
        for name in ("observation_space", "action_space"):
            if (ours := getattr(self._wiring.task, name)) != (
                its := flat_space(getattr(env, name))
            ):
                raise InputError(f"the run has learned on {ours}, but the env has {its}")

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """The low-level env that the run was tested on. `settings` override its arguments."""
        return self._wiring.task.make_env(**settings)

    def controller(self, env: gym.Env[Any, Any] | None = None) -> Controller:
        """A function from observations to low-level actions, shield included.

        Give the env that it will drive if the planner needs that env's snapshots, as in driving.
        """
        snapshot = find_method(env, "snapshot")
        return Controller(
            self.policy, self.planner, *self._spaces, snapshot=snapshot, **self._acting
        )

    def server(self) -> PolicyServer:
        """The policy and its shield, for a simulator that owns the loop."""
        return PolicyServer(*self._spaces, self.planner, self.policy, **self._acting)

    @property
    def _spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return self._wiring.task.observation_space, self._wiring.task.action_space

    @property
    def _acting(self) -> dict[str, Any]:
        return {key: self.config[key] for key in ("deterministic", "redecide_forced")}


def load_run(
    folder: str | Path, *, checkpoint: str = "best", device: str = "cpu", trust: bool = False
) -> Run:
    """Rebuild a run's objects, without Hydra. `checkpoint` is `best` or `last`.

    A run whose config names code from outside this project, or a pickle, needs `trust`.
    """
    folder = Path(folder)
    return Run(folder, Wiring(open_config(folder, trust) | {"device": device}), checkpoint)
