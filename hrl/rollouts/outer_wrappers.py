"""`OuterWrappers`: lets a rollout step the Gymnasium wrappers around an `OptionsWrapper`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.gym_batch import env_action
from hrl.options.wrapper import OptionsWrapper
from hrl.protocols import Array, Situation
from hrl.transitions import Decisions
from hrl.trees import TreeBox
from hrl.trees.box import action_rows


class OuterWrappers:
    """Stands in for an executor of one row, but resets and steps through the outermost wrapper.

    So monitors and recorders see every decision, a time limit ends the episode, and the policy
    is shown what the wrappers make of an observation. The records hold the ticks' own
    observations and rewards.

    Attributes:
        infos: a list with the outermost wrapper's latest info.
    """

    def __init__(self, outermost: gym.Env[Any, Any], inner: OptionsWrapper) -> None:
        self._outermost, self._inner, self._executor = outermost, inner, inner.executor
        self.infos: list[dict[str, Any]] = [{}]

    def reset(
        self, rows: Array, seeds: Sequence[int | None] | None, options: Sequence[Any] | None
    ) -> None:
        settings = {"seed": seeds and seeds[0], "options": options and options[0]}
        self._obs, self.infos[0] = self._outermost.reset(**settings)  # type: ignore[arg-type]
        self._is_first = True

    def situation(self, rows: Array) -> Situation:
        obs, mask = np.array([self._obs["obs"]]), np.array([self._obs["mask"]], bool)
        snapshot, first = self._executor.env.snapshot(rows), np.array([self._is_first])
        return Situation(rows, obs, mask, snapshot, first)

    def step(
        self,
        choices: Any,
        rows: Array,
        *,
        max_episode_ticks: float,
        on_tick: Callable[[Array], None] | None,
    ) -> Decisions:
        space = self._executor.checked_planner.record_space
        choices = action_rows(space, choices) if isinstance(space, TreeBox) else np.array(choices)
        shape = (space if isinstance(space, TreeBox) else self._outermost.action_space).shape or ()
        if choices.size != math.prod(shape):
            raise InputError(f"expected choices of shape {(1, *shape)}, got {choices.shape}")
        with self._recording(max_episode_ticks, on_tick) as steps:
            result = self._outermost.step(env_action(choices.reshape(shape), space))
        self._obs, reward, terminated, truncated, self.infos[0] = result
        self._is_first = False
        if not steps:
            raise InputError("a wrapper outside the options layer has kept a step from it")
        decisions = Decisions.concatenate(steps)
        if not math.isclose(reward, self._executor.rewards(decisions).sum(), rel_tol=1e-5):
            raise InputError(
                "a wrapper outside the options layer changes the rewards, but a rollout reports "
                "those of the ticks; put the wrapper inside, around the low-level env"
            )
        is_last = np.arange(len(decisions)) == len(decisions) - 1
        has_ended = bool(truncated or decisions.ended.any())
        return replace(
            decisions,
            terminated=is_last & bool(terminated),
            truncated=is_last & (has_ended and not terminated),
        )

    @contextmanager
    def _recording(
        self, max_episode_ticks: float, on_rollout_tick: Callable[[Array], None] | None
    ) -> Iterator[list[Decisions]]:
        """Give the inner wrapper's steps the rollout's settings, and list their records."""
        steps, usual = list[Decisions](), self._inner._step

        def step(action: Any, on_tick: Callable[[Array], None] | None = None) -> Any:
            def tell_both(rows: Array) -> None:
                for listener in filter(None, (on_tick, on_rollout_tick)):
                    listener(rows)

            result = usual(action, max_episode_ticks=max_episode_ticks, on_tick=tell_both)
            steps.append(result[-1]["decision"])
            return result

        self._inner._step = step
        try:
            yield steps
        finally:
            self._inner._step = usual
