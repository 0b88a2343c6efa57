"""A hierarchical policy as a function from observations to low-level actions."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.gym_batch import env_action
from hrl.options.rules import OptionRules
from hrl.protocols import Array, Planner, Policy, Situation


class Controller:
    """Drives one episode at a time for a caller that steps the env itself.

    It makes each mask itself, checks the policy's choice against it and aborts plans as the
    executor does. No argument supplies a mask or turns it off.

    Args:
        policy: chooses the options.
        planner: the options and their shield, or `None` for a flat policy.
        observation_space, action_space: the low-level env's.
        snapshot: gives the planner's snapshot, if that is not the observation.
        redecide_forced: as for `OptionsExecutor`.

    Attributes:
        option: the running option, or `None` before the first action.
    """

    def __init__(
        self,
        policy: Policy,
        planner: Planner | None,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        snapshot: Callable[[], Any] | None = None,
        redecide_forced: bool = False,
    ) -> None:
        self._policy, self._snapshot, self._space = policy, snapshot, observation_space
        self._rules = OptionRules(planner, action_space, redecide_forced=redecide_forced)
        self.reset()

    def reset(self) -> None:
        """Forget the running option. Call it whenever the env is reset."""
        self.option: Any = None
        self._plan: Array | None = None
        self._elapsed, self._forced = np.zeros(1, np.int64), np.zeros(1, bool)

    def __call__(self, obs: Any, snapshot: Any = None) -> Any:
        """The next low-level action. Call it once a tick."""
        batch = self._batch_of_one(obs)
        if snapshot is None:
            snapshot = self._snapshot() if self._snapshot else batch
        rules, plan = self._rules, self._plan
        if plan is None or rules.must_stop(snapshot, plan, self._elapsed, self._forced)[0][0]:
            mask, forced = rules.masks(snapshot, 1)
            choice = self._policy(Situation(np.zeros(1, np.int64), batch, mask.copy(), snapshot))
            options, _ = rules.admit(choice, mask)
            plan = self._plan = rules.start(snapshot, options)
            self.option, self._forced = env_action(options[0]), forced
            self._elapsed = np.zeros(1, np.int64)
        action = rules.act(snapshot, plan, self._elapsed)
        self._elapsed = self._elapsed + 1
        return env_action(action[0])

    def _batch_of_one(self, obs: Any) -> Array:
        space = self._space
        if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
            return np.asarray(gym.spaces.flatten(space, obs))[None]
        if isinstance(obs, dict) or np.shape(obs) != space.shape:
            got = "a dict" if isinstance(obs, dict) else f"shape {np.shape(obs)}"
            raise InputError(
                f"expected the env's own observation, of shape {space.shape}, got {got}"
            )
        return np.asarray(obs, space.dtype)[None]
