"""`Trials`: an env with a fixed list of starts, from which the audit lets each driver run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options import GymBatch, OptionsExecutor
from hrl.options.batches.env_access import find_method, layers
from hrl.policies.random import with_noise
from hrl.protocols import BatchedEnv, Planner, Policy
from hrl.rollouts import Episode, as_policy, rollout
from hrl.runtime.checks import check_count

HUMANS = "expert"  # in place of a policy, the recorded humans of a driving env

_COPIES, _SCENES = 16, 256  # that run side by side, of a Gymnasium env and of a driving env
_CHANGING_NOTHING = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


@dataclass(frozen=True)
class Driver:
    """A policy with its planner, as for `OptionsExecutor`. The policy may be `HUMANS`."""

    policy: Any
    planner: Planner | None = None
    redecide_forced: bool = False


class Trials:
    """Every driver meets the same starts, so that two can be compared episode by episode.

    Args:
        env: a `BatchedEnv`, a Gymnasium env, its id, or a function that makes one.
        count: the most starts to have.
        max_ticks: the tick at which an episode is cut off.
        seed: that of the first start.

    Attributes:
        seeds: that of each start.
        egos: in driving, the vehicle of each start. They are a random sample.
    """

    def __init__(self, env: Any, count: int, max_ticks: int, seed: int) -> None:
        check_count("episodes", count)
        self.env, self.max_ticks = _as_batch(env), max_ticks
        self.egos: list[int] = []
        if hasattr(self.env, "num_egos"):
            self.egos = np.random.default_rng(seed).permutation(self.env.num_egos)[:count].tolist()
        self.seeds = range(seed, seed + (len(self.egos) or count))

    def __len__(self) -> int:
        return len(self.seeds)

    def run(
        self,
        driver: Driver,
        starts: Sequence[int] | None = None,
        *,
        noise: float = 0.0,
        max_ticks: int | None = None,
    ) -> list[Episode]:
        """An episode from each of `starts`, by default all, with a share `noise` at random."""
        starts = range(len(self)) if starts is None else starts
        executor = OptionsExecutor(self.env, driver.planner, redecide_forced=driver.redecide_forced)
        policy = with_noise(
            self._policy(driver.policy), executor.action_space, noise, self.seeds[0]
        )
        options = [{"ego": self.egos[start]} for start in starts] if self.egos else None
        return rollout(
            executor,
            policy,
            episodes=None if options else len(starts),
            reset_options=options,
            seed=[self.seeds[start] for start in starts],
            max_episode_ticks=min(self.max_ticks, max_ticks or self.max_ticks),
        )

    def _policy(self, policy: Any) -> Policy:
        env = self.env
        if not isinstance(policy, str):
            return as_policy(policy, observation_space=env.observation_space)
        if policy == HUMANS and hasattr(env, "expert_actions"):
            return lambda seen: env.expert_actions(seen.rows)
        actions: Any = [find_method(one, "expert_action") for one in getattr(env, "envs", [None])]
        if policy != HUMANS or not all(actions):
            raise InputError(
                f'expected a policy, or in a driving env "{HUMANS}" for its humans, got {policy!r}'
            )
        return lambda seen: np.array([actions[row]() for row in seen.rows])


def _as_batch(env: Any) -> BatchedEnv:
    if isinstance(env, BatchedEnv):
        return env
    make = (lambda: gym.make(env)) if isinstance(env, str) else env
    try:
        first = make() if callable(make) else env
    except gym.error.Error as error:
        raise InputError(f"cannot make the env {env}: {error}") from None
    if not isinstance(first, gym.Env):
        raise InputError(
            f"expected a Gymnasium env, its id or a function that makes one, got {first!r}"
        )
    *wrappers, inner = layers(first)
    if hasattr(inner, "_widened") and all(type(one) in _CHANGING_NOTHING for one in wrappers):
        return inner._widened(_SCENES)
    return GymBatch([first, *(make() for _ in range(_COPIES - 1) if first is not env)])
