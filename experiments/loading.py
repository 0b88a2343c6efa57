"""`load_run` and `Run`: a stored run's policy, planner and discriminator as Python objects."""

from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.config.allowed import Permit
from experiments.config.plain import to_plain
from experiments.config.schema import parse_config
from experiments.experiment import Experiment
from experiments.runs.checkpoints import read_checkpoint, restore, restore_options
from experiments.runs.files import read_run
from experiments.runs.learned_options import check_same_learned
from experiments.runs.meanings import check_option_order, check_same_columns
from experiments.runs.trust import open_config
from experiments.runs.user_code import warn_of_changed_code
from experiments.tasks import DrivingTask
from hrl.driving import TrafficDriver
from hrl.errors import InputError
from hrl.external import Controller, PolicyServer
from hrl.learners import OptionsPolicy
from hrl.options.batches.env_masks import mask_method
from hrl.options.batches.gym_batch import find_method
from hrl.protocols import Planner
from hrl.trees import flat_space
from planners import TrafficPlanner


class Run:
    """A trained policy with its planner and discriminator, as `load_run` returns it.

    Attributes:
        config: the run's settings, as nested dicts and lists.
        policy: the trained network, a Stable-Baselines3 policy.
        planner: the options and their shield, or `None` for a flat policy.
        round: the training round after which the checkpoint was written.
    """

    def __init__(self, experiment: Experiment, checkpoint: str) -> None:
        stored = experiment.sources.own or experiment.sources.used
        assert stored is not None
        self._experiment, self._stored = experiment, stored
        self._checkpoint = read_checkpoint(stored.folder, checkpoint)
        self._spaces = experiment.spaces
        self.config: dict[str, Any] = to_plain(experiment.config)
        self.round: int = self._checkpoint["round"]
        then, now = stored.typed_config(), experiment.config
        check_same_columns(then.env, now.env, "the run")
        check_option_order(then.planner, now.planner)
        self.planner: Planner | None = experiment.planner
        check_same_learned(stored.folder, experiment.learned_options, "its policy")
        restore_options(experiment.learned_options, self._checkpoint)
        self.policy: OptionsPolicy = self._restored(experiment.untrained_policy(), "policy")
        self.policy.rng = np.random.default_rng(now.seed)

    @cached_property
    def discriminator(self) -> Any:
        """The learned reward, as it was when the checkpoint was written."""
        return self._restored(self._experiment.discriminator(self.policy), "discriminator")

    def check_spaces(self, env: Any) -> None:
        """Check that an env has the low-level spaces on which this run was trained.

        Args:
            env: anything with an `observation_space` and an `action_space`.

        Raises:
            InputError: if either space differs.
        """
        theirs = flat_space(env.observation_space), flat_space(env.action_space)
        for ours, its in zip(self._spaces, theirs, strict=True):
            if ours != its:
                raise InputError(f"the run has learned on {ours}, but the env has {its}")

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """Make the low-level env on which the run was tested.

        Args:
            **settings: arguments of the env, which override the run's.

        Returns:
            A Gymnasium env whose step is one tick.
        """
        return self._experiment.task.make_env(**settings)

    def controller(self, env: gym.Env[Any, Any] | None = None) -> Controller:
        """Make a function from observations to low-level actions, with the shield included.

        Args:
            env: the env that it will drive. It is needed if the planner works from that env's
                snapshots, as in driving, or if the env has a method `action_masks`.

        Returns:
            The controller. Call its `reset` at the start of each episode.
        """
        if env is None and getattr(self._experiment.task, "has_mask_method", False):
            raise InputError("this run's env rules actions out with action_masks(); give the env")
        masks = mask_method(env) if self._acting["use_masks"] else None
        given = {"snapshot": find_method(env, "snapshot"), "action_masks": masks}
        observations, actions = self._spaces
        return Controller(self.policy, self.planner, observations, actions, **given, **self._acting)

    def server(self) -> PolicyServer:
        """Make a server of the policy and its shield, for a simulator that owns the loop."""
        return PolicyServer(*self._spaces, self.planner, self.policy, **self._acting)

    def traffic_driver(self) -> TrafficDriver:
        """Give this run's policy as the `traffic` of a driving env.

        Raises:
            InputError: if the run is not one of `experiment=traffic`.
        """
        task = self._experiment.task
        if not isinstance(self.planner, TrafficPlanner) or self.policy.memory:
            raise InputError(
                f"the run {self._stored.folder} cannot drive traffic; that needs a run of "
                "experiment=traffic, with planner=reservations and a policy without memory"
            )
        assert isinstance(task, DrivingTask)
        policy = self.policy.acting() if self.config["deterministic"] else self.policy
        return TrafficDriver(policy, self.planner, task.observer, self.config["forecast"])

    def _restored(self, part: Any, key: str) -> Any:
        restore(part, self._checkpoint, key)
        warn_of_changed_code(self._stored.folder, self._stored.header["code"])
        return part

    @property
    def _acting(self) -> dict[str, Any]:
        settings = {key: self.config[key] for key in ("deterministic", "redecide_forced")}
        return settings | {"use_masks": self.config["env"].get("use_masks", True)}


def load_run(
    folder: str | Path, *, checkpoint: str = "best", device: str = "cpu", trust: bool = False
) -> Run:
    """Open a run that `hrl train` has written. This does not need Hydra.

    Args:
        folder: the run's folder.
        checkpoint: `best` for the weights with the best validation score, or `last`.
        device: the torch device for the networks.
        trust: allow a run whose config names code from outside this project, or a pickle.
            Opening such a run executes that code.

    Returns:
        The run's policy, planner and discriminator.

    Raises:
        InputError: if the folder holds no sound run, or one that needs `trust`.
    """
    return Run(open_experiment(Path(folder), Permit(trust=trust), device), checkpoint)


def load_beside(experiment: Experiment, folder: Path, checkpoint: str, device: str = "cpu") -> Run:
    """Open a run whose networks are to read the observations of `experiment`, with its trust."""
    theirs = open_experiment(folder, experiment.permit, device)
    run = Run(theirs, checkpoint)
    run.check_spaces(experiment.task)
    check_same_columns(theirs.config.env, experiment.config.env, "the run")
    return run


def open_experiment(folder: Path, permit: Permit, device: str = "cpu") -> Experiment:
    """The experiment of a stored run, with its own settings."""
    config = parse_config(open_config(stored := read_run(folder)))
    config.device, config.trust = device, permit.trust
    return Experiment(config, stored, permit._replace(source=f"the run {folder}"))
