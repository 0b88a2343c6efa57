"""Base class of the learners: cloning, gradient steps, seeds and `predict`."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from hrl.demonstrations import ExpertDecisions
from hrl.errors import InputError
from hrl.learners import arguments
from hrl.learners.cloning import cloning_loss, fit_to_expert
from hrl.learners.policies import OptionsPolicy, check_has_mask
from hrl.learners.storage import zip_file as saving
from hrl.learners.storage.savable import SavableLearner
from hrl.networks.threads import side_by_side
from hrl.protocols import Array
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.runtime.seeds import derive_seed
from hrl.transitions import Decisions

DecisionReward = Callable[[Decisions, float], Array]
Loss = Callable[[], tuple[Tensor, list[Tensor]]]  # with figures to log

_SB3_SETTINGS = (
    *("policy_kwargs", "stats_window_size", "tensorboard_log", "verbose", "seed", "device"),
    *("monitor_wrapper", "support_multi_env", "supported_action_spaces"),
)


class OptionsLearner(SavableLearner):
    """A Stable-Baselines3 algorithm that learns from decision records.

    A timestep is one decision, and `gamma` is the discount for one tick. A round collects
    `n_steps` decisions from each env and then updates the policy.

    Attributes:
        explorer: the `Policy` with which it collects.
        lasting_weight: of the cloning loss in each update; see `clone`.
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
        env: GymEnv | str | None,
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
        sb3_settings = arguments.refuse_unsupported(**sb3_settings)
        arguments.refuse_unknown(type(self).__name__, sb3_settings, _SB3_SETTINGS)
        policy_kwargs = dict(sb3_settings.pop("policy_kwargs", None) or {})
        name = arguments.policy_name(policy, self.policy_aliases)
        if name and (encoder := arguments.ENCODER_OF_POLICY.get(name, "auto")) != "auto":
            policy_kwargs.setdefault("encoder", encoder)
        super().__init__(
            name or policy,
            env,
            n_steps=n_steps,
            gamma=gamma,
            learning_rate=learning_rate,
            policy_kwargs=policy_kwargs,
            **sb3_settings,
        )
        self.batch_size, self.max_grad_norm, self.anneal = batch_size, max_grad_norm, anneal
        self.lasting_weight, self._action_spaces = 0.0, action_spaces
        self._expert: ExpertDecisions | None = None
        self._policy_settings: dict[str, Any] = {}

    @abstractmethod
    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        """Train on one round's decisions, and give figures to log."""

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train on the rewards that the options layer passes on."""
        rounds = self.rounds(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )
        for iteration, decisions in enumerate(rounds, start=1):
            self.update(decisions, TrainingReward())
            self._record_speed(iteration)
        return self

    def update(self, decisions: Decisions, reward: DecisionReward) -> None:
        """Score decisions with `reward(decisions, gamma)`, and train on them."""
        self.policy.inputs.fit(decisions.tick_obs)
        self._train(partial(self._update, decisions, reward))

    def _train(self, work: Callable[[], dict[str, float]]) -> None:
        """Run `work` at the scheduled learning rate, and log the figures that it gives."""
        self._check_has_expert()
        remaining = self._current_progress_remaining
        rate = self.lr_schedule(remaining) * (remaining if self.anneal else 1.0)
        update_learning_rate(self.policy.optimizer, rate)
        for name, value in (work() | {"learning_rate": rate, "n_updates": self._n_updates}).items():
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

        With `lasting_weight` the same loss stays a part of every later update. `save` does not
        store `expert`: after `load`, give it again with `steps=0`.
        """
        check_count("steps", steps, least=0)
        check_range("lasting_weight", lasting_weight, 0)
        check_positive("learning_rate", learning_rate)
        self._expert, self.lasting_weight = expert, lasting_weight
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
        check_has_mask(observation)
        if action_masks is not None:
            mask = np.asarray(observation["mask"])
            observation = observation | {"mask": mask * np.reshape(action_masks, mask.shape)}
        return self.policy.predict(observation, state, episode_start, deterministic)

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the envs' next reset, the policy's choices and the order of the updates.

        Each gets a seed that is derived from `seed`. Env `i` does not get `seed + i`, as it does
        in Stable-Baselines3, because trainings with nearby seeds would then share their episodes.
        """
        if seed is None:
            return
        check_range("seed", seed, 0, 2**32 - 1)
        env_seed, network_seed = derive_seed("envs", seed), derive_seed("networks", seed)
        super().set_random_seed(int(seed))
        torch.manual_seed(network_seed)
        if self.env is not None:
            self.env.seed(env_seed)
        if hasattr(self, "policy"):  # the first call comes before it is built
            self._seed_generators(seed)

    def _seed_generators(self, seed: int | None) -> None:
        self._rng, self.policy.rng = np.random.default_rng(seed).spawn(2)

    def _check_settings(self) -> None:
        super()._check_settings()
        arguments.as_schedule("learning_rate", self.learning_rate)
        check_count("batch_size", self.batch_size)
        if self.max_grad_norm != math.inf:
            check_positive("max_grad_norm", self.max_grad_norm)
        check_range("lasting_weight", self.lasting_weight, 0)
        kind, ours = self.policy_class, self.policy_aliases.get("MultiInputPolicy", OptionsPolicy)
        if isinstance(kind, type) and not issubclass(kind, ours):
            raise InputError(
                f"{type(self).__name__} needs a policy that knows masks and durations, "
                f"{ours.__name__} or a subclass of it, got {kind.__name__}"
            )
        if not hasattr(self, "action_space"):
            raise InputError("expected an env, from whose spaces the policy is built, got none")
        if not isinstance(self.action_space, self._action_spaces):
            kinds = " or ".join(kind.__name__ for kind in self._action_spaces)
            raise InputError(f"expected {kinds} choices, got {self.action_space}; add a planner")

    def _training_env(self) -> VecEnv:
        self._check_has_expert()
        return super()._training_env()

    def _check_has_expert(self) -> None:
        if self.lasting_weight and self._expert is None:
            raise InputError(
                f"this learner was cloned with lasting_weight={self.lasting_weight}, and a saved "
                "learner does not hold its demonstrations. Give them again with "
                f"clone(expert, 0, lasting_weight={self.lasting_weight}), or go on without them "
                "with load(path, lasting_weight=0)"
            )

    def _setup_model(self) -> None:
        self._check_settings()
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy_class: Any = self.policy_class
        settings = saving.policy_arguments(policy_class, self.policy_kwargs, self._policy_settings)
        self.policy = policy_class(*spaces, self.lr_schedule, **settings).to(self.device)
        self._policy_settings = {
            name: value
            for name, value in self.policy._stored_settings().items()
            if name not in self.policy_kwargs
        }
        self._seed_generators(self.seed)
        self._start_streams()

    def _descend(self, *losses: Loss, veto: Callable[[Tensor], bool] | None = None) -> Tensor:
        """One step down one or two losses and the lasting cloning loss. Gives their figures.

        If `veto(figures)` is true, the weights stay as they are.
        """

        def gradients(parts: Sequence[Loss]) -> list[Tensor]:
            values, figures = zip(*(part() for part in parts), strict=True)
            torch.autograd.backward(values)
            return [figure.detach() for own in figures for figure in own]

        def cloning() -> tuple[Tensor, list[Tensor]]:
            assert self._expert is not None
            return self.lasting_weight * cloning_loss(self.policy, self._expert, self._rng), []

        optimizer, (first, *rest) = self.policy.optimizer, losses
        rest += [cloning] * bool(self.lasting_weight)
        optimizer.zero_grad()
        with self.policy._updating():
            # No weight gets more than two gradients, whose sum is the same in either order.
            lanes = side_by_side(*(partial(gradients, lane) for lane in ([first], rest) if lane))
            figures = torch.stack([figure for lane in lanes for figure in lane])
            weights = [one for group in optimizer.param_groups for one in group["params"]]
            norm = torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm)
            if not norm.isfinite():
                raise FloatingPointError("the policy's loss or its gradient is not finite")
            if veto is None or not veto(figures):
                optimizer.step()
        return figures
