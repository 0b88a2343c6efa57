"""What every learner on the options layer does alike: clone, descend and predict."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from hrl._checks import check_count, check_positive, check_range
from hrl._seeds import derive_seed
from hrl.demonstrations import ExpertDecisions
from hrl.errors import InputError
from hrl.learners.cloning import cloning_loss, fit_to_expert
from hrl.learners.collector import Collector
from hrl.learners.policies import OptionsPolicy
from hrl.networks.threads import side_by_side
from hrl.protocols import Array
from hrl.rewards import TrainingReward
from hrl.spaces import has_mask
from hrl.transitions import Decisions

DecisionReward = Callable[[Decisions, float], Array]
Loss = Callable[[], tuple[Tensor, list[Tensor]]]  # with figures to log


class OptionsLearner(Collector):
    """A Stable-Baselines3 algorithm that learns from decision records.

    A timestep is one decision, and `gamma` is the discount for one tick. A round collects
    `n_steps` decisions from each env and then updates the policy.

    Attributes:
        explorer: the `Policy` with which it collects.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "policy": "policy",
        "explorer": "explorer",
        "num_timesteps": "num_timesteps",
        "num_ticks": "num_ticks",
        "ep_info_buffer": "ep_info_buffer",
        "ep_success_buffer": "ep_success_buffer",
        "planned_timesteps": "_planned_timesteps",
        "n_updates": "_n_updates",
        "rng": "_rng",
        "streams": "_streams",
    }

    def __init__(
        self,
        policy: str | type[OptionsPolicy],
        env: GymEnv | None,
        *,
        learning_rate: float | Schedule,
        n_steps: int,
        batch_size: int,
        gamma: float,
        max_grad_norm: float,
        anneal: bool,
        action_spaces: tuple[type[gym.Space[Any]], ...],
        **sb3_settings: Any,
    ) -> None:
        if not callable(learning_rate):
            check_positive("learning_rate", learning_rate)
        check_count("batch_size", batch_size)
        check_positive("max_grad_norm", max_grad_norm)
        space = None if env is None else env.observation_space
        if space is not None and not has_mask(space):
            raise InputError(
                "expected an env of the options layer, whose observation has obs and mask, got "
                f"{space}; wrap it in OptionsWrapper, with planner=None for a flat policy"
            )
        if env is not None and not isinstance(env.action_space, action_spaces):
            kinds = " or ".join(kind.__name__ for kind in action_spaces)
            raise InputError(f"expected {kinds} choices, got {env.action_space}; add a planner")
        sb3_settings["support_multi_env"] = True
        super().__init__(policy, env, learning_rate, n_steps=n_steps, gamma=gamma, **sb3_settings)
        self.batch_size, self.max_grad_norm, self.anneal = batch_size, max_grad_norm, anneal
        self._expert: ExpertDecisions | None = None
        self._cloning_weight = 0.0

    @abstractmethod
    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        """Train on one round's decisions, and give figures to log."""

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train on the rewards that the options layer passes on."""
        for decisions in self.rounds(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        ):
            self.update(decisions, TrainingReward())
        return self

    def update(self, decisions: Decisions, reward: DecisionReward) -> None:
        """Score decisions with `reward(decisions, gamma)`, and train on them."""
        self.policy.inputs.fit(decisions.tick_obs)
        remaining = self._current_progress_remaining
        rate = self.lr_schedule(remaining) * (remaining if self.anneal else 1.0)
        update_learning_rate(self.policy.optimizer, rate)
        for name, value in (self._update(decisions, reward) | {"learning_rate": rate}).items():
            self.logger.record(f"train/{name}", value)

    def clone(
        self,
        expert: ExpertDecisions,
        steps: int,
        *,
        lasting_weight: float = 0.0,
        learning_rate: float = 2e-3,
    ) -> None:
        """Behavioural cloning, which ignores the mask.

        With `lasting_weight` the same loss stays a part of every later update.
        """
        check_count("steps", steps, least=0)
        check_range("lasting_weight", lasting_weight, 0)
        check_positive("learning_rate", learning_rate)
        self._expert, self._cloning_weight = expert, lasting_weight
        self.policy.inputs.fit(expert.obs)
        fit_to_expert(self.policy, expert, steps, learning_rate, self._rng)
        if steps:
            self._after_cloning()

    def _after_cloning(self) -> None:
        """Bring whatever follows the policy's weights up to date."""

    def predict(  # type: ignore[override]
        self,
        observation: dict[str, Array],
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in Stable-Baselines3. `action_masks` can only narrow the observation's own mask."""
        if not isinstance(observation, dict) or not {"obs", "mask"} <= observation.keys():
            raise InputError("expected an observation with the keys obs and mask")
        if action_masks is not None:
            mask = np.asarray(observation["mask"])
            observation = observation | {"mask": mask * np.reshape(action_masks, mask.shape)}
        return self.policy.predict(observation, state, episode_start, deterministic)

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the envs' next reset, the policy's choices and the order of the updates.

        Each gets a seed that is derived from `seed`. Env `i` does not get `seed + i`, as it does
        in Stable-Baselines3, because trainings with nearby seeds would then share their episodes.
        """
        if seed is not None:
            self._seed_libraries(seed)
            self._seed_generators(seed)

    def _seed_libraries(self, seed: int) -> None:
        env_seed, network_seed = derive_seed("envs", seed), derive_seed("networks", seed)
        super().set_random_seed(seed)
        torch.manual_seed(network_seed)
        if self.env is not None:
            self.env.seed(env_seed)

    def _seed_generators(self, seed: int | None) -> None:
        self._rng, self.policy.rng = np.random.default_rng(seed).spawn(2)

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        if self.seed is not None:
            self._seed_libraries(self.seed)
        spaces = self.observation_space, self.action_space
        policy_class: Any = self.policy_class
        self.policy = policy_class(*spaces, self.lr_schedule, **self.policy_kwargs).to(self.device)
        self._seed_generators(self.seed)
        self._start_streams()

    def _descend(self, *losses: Loss) -> Tensor:
        """One step down one or two losses and the lasting cloning loss. Gives their figures."""

        def gradients(parts: Sequence[Loss]) -> list[Tensor]:
            values, figures = zip(*(part() for part in parts), strict=True)
            torch.autograd.backward(values)
            return [figure.detach() for own in figures for figure in own]

        def cloning() -> tuple[Tensor, list[Tensor]]:
            assert self._expert is not None
            return self._cloning_weight * cloning_loss(self.policy, self._expert, self._rng), []

        optimizer, (first, *rest) = self.policy.optimizer, losses
        rest += [cloning] * bool(self._cloning_weight)
        optimizer.zero_grad()
        with self.policy.updating():
            # No weight gets more than two gradients, whose sum is the same in either order.
            lanes = side_by_side(*(partial(gradients, lane) for lane in ([first], rest) if lane))
            weights = optimizer.param_groups[0]["params"]
            norm = torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True)
            if not norm.isfinite():
                raise FloatingPointError("the policy's loss or its gradient is not finite")
            optimizer.step()
        return torch.stack([figure for lane in lanes for figure in lane])

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_expert", "explorer"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
