"""The options layer around one Gymnasium env."""

from typing import Any

import gymnasium as gym

from hrl.errors import InputError
from hrl.options.executor import OptionsExecutor
from hrl.options.faces import decision_info, masked_observation
from hrl.options.gym_batch import GymBatch
from hrl.protocols import Array, Planner, RewardModel
from hrl.transitions import Transitions


class OptionsWrapper(gym.Wrapper[dict[str, Array], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Turns an env's actions into masked options. Further settings are `OptionsExecutor`'s.

    Action: the index of an option.

    Observation: `{"obs": the env's, "mask": 1 for each option that may be chosen}`.

    Reward: Σ γᵏ rₖ over the ticks that ran, of the reward model or else of the env.

    Info: that of the option's last tick, and

    - `ticks`: how many ran;
    - `fallback`: nothing was feasible, so the option that ran was forced;
    - `aborted`: the shield stopped it early;
    - `substituted`: it stood in for a masked choice;
    - `only_fallback`: nothing is feasible now, so the new mask holds the fallback alone;
    - `decision`: the record with its ticks, as `Decisions` of length one;
    - `frames`: with `render_ticks`, what `render()` gave after each tick.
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
        self.low_level_spaces = self.executor.env.observation_space, env.action_space
        self._render_ticks = render_ticks

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        self.executor.reset(seeds=[seed], options=[options])
        return self._state()

    def step(self, action: Any) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        frames: list[Any] = []
        render = (lambda _: frames.append(self.env.render())) if self._render_ticks else None
        decision = self.executor.step([action], on_tick=render)
        obs, info = self._state()
        info |= decision_info(decision, 0)
        if frames:
            info["frames"] = frames
        reward = float(self.executor.rewards(decision)[0])
        return obs, reward, bool(decision.terminated[0]), bool(decision.truncated[0]), info

    def action_masks(self) -> Array:
        """The present mask, for sb3-contrib."""
        return self.executor.mask[0].copy()

    def sample_ll(self, n: int) -> Transitions:
        """`n` low-level ticks from the buffer that `buffer_size` asked for."""
        return self.executor.sample_ll(n)

    def _state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        executor = self.executor
        info = executor.infos[0] | {"only_fallback": bool(executor.forced[0])}
        return masked_observation(executor.obs[0], executor.mask[0]), info
