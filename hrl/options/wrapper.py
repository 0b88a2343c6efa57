"""`OptionsWrapper`, the options layer around one Gymnasium env.

It also holds the observations and `info` keys that `OptionsVecEnv` has in common with it.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_access import rendered
from hrl.options.batches.gym_batch import GymBatch
from hrl.options.executor import OptionsExecutor
from hrl.protocols import Array, Planner, RewardModel
from hrl.transitions import Decisions, Transitions, one_by_one


class OptionsWrapper(gym.Wrapper[dict[str, Array], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Turns an env's actions into masked options.

    Action: the index of an option.

    Observation: `{"obs": the env's, "mask": 1 for each option that may be chosen}`.

    Reward: Σ γᵏ rₖ over the ticks that ran, of the reward model or else of the env.

    Episode end: the env's, which also ends the running option.

    Info: that of the option's last tick, and

    - `ticks`: how many ran;
    - `fallback`: nothing was feasible, so the option that ran was forced;
    - `aborted`: the shield stopped it early;
    - `substituted`: it stood in for a masked choice;
    - `only_fallback`: nothing is feasible now, so the new mask holds the fallback alone;
    - `decision`: the record with its ticks, as `Decisions` of length one;
    - `frames`: with `render_ticks`, a copy of what `render()` gave after each tick.

    Gymnasium's `check_env` draws options without a look at the mask. Where a planner masks any,
    check a wrapper with `on_infeasible="fallback"`.

    Args:
        env: the low-level env.
        planner: the options. With `None` the policy is flat: it chooses the env's actions.
        reward_model: replaces the env's reward for each tick.
        render_ticks: whether to put the frames of an option's ticks into `info`. The env needs a
            `render_mode`.
        **settings: the keyword arguments of `OptionsExecutor`, such as `gamma`.

    Attributes:
        executor: the `OptionsExecutor` that does the work, on a batch of one.
        low_level_spaces: the env's observation space and action space, as spaces of arrays.
        option_gamma: the discount γ within an option.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        planner: Planner | None,
        reward_model: RewardModel | None = None,
        *,
        render_ticks: bool = False,
        **settings: Any,
    ) -> None:
        gym.Wrapper.__init__(self, env)
        arguments = {"planner": planner, "reward_model": reward_model, "render_ticks": render_ticks}
        gym.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, **arguments, **settings
        )
        if render_ticks and env.render_mode is None:
            raise InputError("render_ticks expected an env with a render_mode, got None")
        self.executor = OptionsExecutor(GymBatch([env]), planner, reward_model, **settings)
        self.observation_space = self.executor.observation_space  # type: ignore[assignment]
        self.action_space = self.executor.action_space
        self.low_level_spaces = self.executor.env.observation_space, self.executor.env.action_space
        self.option_gamma = self.executor.gamma
        self._render_ticks, self._row = render_ticks, ExecutorRow(self.executor, 0)
        # A rollout through outer wrappers puts a step with its own settings here.
        self._step: Callable[..., Any] = self._row.step

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        return self._row.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        if not self._render_ticks:
            return self._step(action)
        frames: list[Any] = []
        result = self._step(action, on_tick=lambda _: frames.append(self.render()))
        result[-1]["frames"] = frames
        return result

    def render(self) -> Any:
        """A copy of the env's frame, which recorders may keep."""
        return rendered(self.env)

    def action_masks(self) -> Array:
        """The present mask, for sb3-contrib. It includes what the env's own mask rules out."""
        return self._row.action_masks()

    def sample_ll(self, n: int) -> Transitions:
        """Draw uniformly from the latest low-level ticks. It needs a `buffer_size` above 0.

        Args:
            n: how many different ticks to draw.
        """
        return self.executor.sample_ll(n)


def masked_observation(obs: Array, mask: Array) -> dict[str, Array]:
    """What a policy on options observes: copies of `obs` and of `mask`, the latter as int8."""
    return {"obs": obs.copy(), "mask": mask.astype(np.int8)}


def row_info(executor: OptionsExecutor, row: int) -> dict[str, Any]:
    """A row's latest `info`, with `only_fallback`."""
    return executor.infos[row] | {"only_fallback": bool(executor.forced[row])}


def decision_infos(decisions: Decisions) -> list[dict[str, Any]]:
    """For each decision, the keys that the options layer adds to the `info` of its last tick."""
    columns = decisions.duration, decisions.forced, decisions.aborted, decisions.substituted
    return [
        {"ticks": n, "fallback": forced, "aborted": aborted, "substituted": other, "decision": one}
        for one, n, forced, aborted, other in zip(
            one_by_one(decisions), *(column.tolist() for column in columns), strict=True
        )
    ]


class ExecutorRow:
    """One row of an executor, with the methods of a Gymnasium env."""

    def __init__(self, executor: OptionsExecutor, row: int) -> None:
        self._executor, self._row, self._rows = executor, row, np.array([row])
        is_box = isinstance(executor.env.observation_space, gym.spaces.Box)
        self._index = (row, ...) if is_box else row  # a scalar Box holds arrays without axes

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        self._executor.reset(self._rows, [seed], [options])
        return self._state()

    def step(
        self, action: Any, **settings: Any
    ) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """Run one option. `settings` are passed to the executor's `step`."""
        decision = self._executor.step([action], self._rows, **settings)
        obs, info = self._state()
        info |= decision_infos(decision)[0]
        reward = float(self._executor.rewards(decision)[0])
        return obs, reward, bool(decision.terminated[0]), bool(decision.truncated[0]), info

    def action_masks(self) -> Array:
        return self._executor._action_masks(self._rows)[0]

    def _state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        obs = masked_observation(self._executor.obs[self._index], self._executor.mask[self._row])
        return obs, row_info(self._executor, self._row)
