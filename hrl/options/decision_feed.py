"""Experience that a learner does not step for itself."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from hrl.errors import InputError
from hrl.options.checked_planner import OptionRules
from hrl.protocols import Policy
from hrl.transitions import Decisions

Step = tuple[Decisions, Sequence[dict[str, Any]]]


class DecisionFeed(VecEnv):
    """What our learners take for an env where the loop is another's: a queue of decision records.

    A round takes all that is queued, once that is `n_steps × num_envs` decisions or more.

    Args:
        refill: called while too little is queued. It runs the loop, or waits for it.
        num_envs: about how many streams run at a time.
        capacity: of more decisions than this, the oldest are dropped.

    Attributes:
        policy: who makes the decisions. A learner puts its own here when it collects.
        executor: the one that runs the loop, if that is ours.
        queued, wanted: how many decisions are there, and how many the learner last asked for.
        requested_seed: the latest that `seed` was given, for an executor that has yet to start.
    """

    def __init__(
        self,
        rules: OptionRules,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        refill: Callable[[], None],
        num_envs: int,
        capacity: int,
        allows_random: bool = True,
    ) -> None:
        self.low_level_spaces, self.render_mode = (observation_space, action_space), None
        super().__init__(num_envs, rules.observation_space(observation_space), rules.option_space)
        self.policy: Policy | None = None
        self.executor: Any = None
        self.queued = self.wanted = 0
        self.requested_seed: int | None = None
        self._refill, self._capacity, self._allows_random = refill, capacity, allows_random
        self._steps: deque[Step] = deque()
        self._lock = threading.Lock()

    def put(self, decisions: Decisions, infos: Sequence[dict[str, Any]]) -> None:
        """Queue records of different streams, with the env's info for each."""
        with self._lock:
            self._steps.append((decisions, infos))
            self.queued += len(decisions)
            while self.queued - len(self._steps[0][0]) >= self._capacity:
                self.queued -= len(self._steps.popleft()[0])

    def collect(self, policy: Policy, least: int) -> list[Step]:
        self.policy, self.wanted, self._capacity = policy, least, max(self._capacity, 2 * least)
        while self.queued < least:
            self._refill()
        with self._lock:
            steps, self._steps, self.queued = list(self._steps), deque(), 0
        return steps

    def random_decisions(self, policy: Policy, ticks: int) -> Iterator[Decisions]:
        if not self._allows_random:
            raise InputError("a random policy may not drive an external simulator")
        before = self.policy
        while ticks > 0:
            decisions = Decisions.concatenate([s[0] for s in self.collect(policy, self.num_envs)])
            ticks -= len(decisions.tick_obs)
            yield decisions
        self.policy = before

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seeds the worlds of an executor that has not started. A simulator seeds itself."""
        self.requested_seed = seed
        return super().seed(seed)

    def reset(self) -> Any:
        """Episodes are the loop's to start."""
        return {}

    def close(self) -> None:
        """The loop is its owner's to close."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("a feed cannot be stepped or changed; give it to OptionsPPO or OptionsDQN")

    step_async = step_wait = set_attr = set_options = env_method = _refuse
