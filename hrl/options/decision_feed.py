"""`DecisionFeed`: a queue of decision records that a learner takes in place of an env."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from hrl.errors import InputError
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Policy
from hrl.transitions import Decisions

QueuedStep = tuple[Decisions, Sequence[dict[str, Any]]]  # records, and the env's info for each


class DecisionFeed(VecEnv):
    """A queue of decision records, for a learner that does not step the env itself.

    `JointExecutor` and `PolicyServer` fill it. It is a `VecEnv` only so that a learner accepts it,
    and cannot be stepped. A round takes all that is queued, once that is `n_steps × num_envs`
    decisions or more.

    Args:
        planner: the options, which give the spaces that the learner sees.
        observation_space: the low-level env's.
        action_space: the low-level env's.
        refill: called while too little is queued. It steps the env, or waits for whoever does.
        num_envs: about how many streams run at a time.
        capacity: of more decisions than this, the oldest are dropped.
        allows_random: whether `random_decisions` may let a random policy act.

    Attributes:
        policy: makes the decisions. A learner puts its own here when it collects.
        executor: the `JointExecutor` that steps the env, or `None`.
        queued: how many decisions are in the queue.
        wanted: how many the learner last asked for.
        requested_seed: the latest that `seed` was given, for an executor that has yet to start.
    """

    def __init__(
        self,
        planner: CheckedPlanner,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        refill: Callable[[], None],
        num_envs: int,
        capacity: int,
        allows_random: bool = True,
    ) -> None:
        self.low_level_spaces, self.render_mode = (observation_space, action_space), None
        seen = planner.observation_space(observation_space)
        super().__init__(num_envs, seen, planner.option_space)
        self.policy: Policy | None = None
        self.executor: Any = None
        self.queued = self.wanted = 0
        self.requested_seed: int | None = None
        self._refill, self._capacity, self._allows_random = refill, capacity, allows_random
        self._steps: deque[QueuedStep] = deque()
        self._lock = threading.Lock()

    def put(self, decisions: Decisions, infos: Sequence[dict[str, Any]]) -> None:
        """Queue records of different streams, with the env's info for each."""
        with self._lock:
            self._steps.append((decisions, infos))
            self.queued += len(decisions)
            while self.queued - len(self._steps[0][0]) >= self._capacity:
                self.queued -= len(self._steps.popleft()[0])

    def collect(self, policy: Policy, least: int) -> list[QueuedStep]:
        """Let `policy` decide until at `least` so many decisions are queued, and take them all."""
        self.policy, self.wanted, self._capacity = policy, least, max(self._capacity, 2 * least)
        while self.queued < least:
            self._refill()
        with self._lock:
            steps, self._steps, self.queued = list(self._steps), deque(), 0
        return steps

    def random_decisions(self, policy: Policy, ticks: int) -> Iterator[Decisions]:
        """At least so many `ticks` of a random `policy`. The earlier policy then takes over."""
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
        """Does nothing, since whoever steps the env starts its episodes."""
        return {}

    def close(self) -> None:
        """Does nothing, since whoever steps the env closes it."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("a feed cannot be stepped or changed; give it to OptionsPPO or OptionsDQN")

    step_async = step_wait = set_attr = set_options = env_method = _refuse
