"""`OptionsLearner`, the base class of the learners: `learn`, `update`, `clone` and `predict`.

It inherits the collecting of decisions from `collection.collector`, and saving and loading from
`storage.savable`.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from hrl.demonstrations import ExpertDecisions
from hrl.errors import InputError
from hrl.learners.arguments import ConstantSchedule, as_schedule, base_arguments, refuse_unsupported
from hrl.learners.cloning import cloning_loss, fit_to_expert
from hrl.learners.policies import OptionsPolicy, as_mask, check_has_mask
from hrl.learners.storage.savable import SavableLearner
from hrl.learners.storage.zip_file import policy_arguments
from hrl.networks.devices import choose_device
from hrl.networks.threads import run_in_parallel
from hrl.protocols import Array
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.runtime.seeds import derive_seed
from hrl.settings import takes
from hrl.settings.learners import LearnerSettings
from hrl.settings.training import CloningSettings
from hrl.transitions import Decisions

DecisionReward = Callable[[Decisions, float], Array]
Figures = dict[str, Tensor]  # scalars to log, by name
Loss = Callable[[], tuple[Tensor, Figures]]
Veto = Callable[[Figures], bool]


class OptionsLearner(SavableLearner):
    """Base class of `OptionsPPO`, `OptionsDQN` and `OptionsSAC`: Stable-Baselines3 algorithms.

    A timestep is one decision, and `gamma` is the discount for one tick. Training goes in rounds:
    `rounds` collects `n_steps` decisions from each env, and `update` scores them and trains the
    policy. `learn` does both with the env's reward, and `AdversarialTrainer` with a learned one.

    Every learner logs these figures, beside its own:

    | figure | meaning |
    | --- | --- |
    | `rollout/ep_rew_mean` | the mean return of the latest `stats_window_size` episodes |
    | `rollout/ep_len_mean` | their mean length in decisions |
    | `rollout/success_rate` | the mean of their final `info["is_success"]`, if the env gives it |
    | `rollout/option_ticks` | the mean duration of the round's options, in ticks |
    | `rollout/masked_share` | the share of the options that the round's masks forbade |
    | `rollout/abort_rate` | the share of its options that the shield stopped early |
    | `rollout/fallback_rate` | the share of its decisions at which no option was feasible |
    | `train/learning_rate` | the learning rate, after its schedule and `anneal` |
    | `time/total_timesteps` | the decisions so far |
    | `time/total_ticks` | the ticks so far |
    | `time/time_elapsed` | the seconds since this call of `learn` or `rounds` began |
    | `time/fps` | decisions a second since then (`learn` only) |
    | `time/iterations` | rounds since then (`learn` only) |
    | `time/episodes` | the episodes that have ended (`learn` only) |

    An episode's return is the undiscounted sum of the env's rewards. If you have wrapped the env in
    a `Monitor` or `VecMonitor`, the returns and lengths are that wrapper's.

    Args:
        policy: `MultiInputPolicy` chooses the encoder that suits the observation, `MlpPolicy`
            flattens it, and `CnnPolicy` needs an image. A subclass of the learner's own policy
            class also works.
        env: an env of the options layer, such as an `OptionsVecEnv` or an `OptionsWrapper`. The id
            of a plain Gymnasium env gives a flat policy.
        given: the settings that a subclass has picked from its arguments.
        stats_window_size: how many of the latest episodes the logged means cover.
        tensorboard_log: the folder for TensorBoard's files, or None for none.
        policy_kwargs: the networks' settings; see `OptionsPolicy`.
        verbose: 0 is silent, and 1 prints the log.
        seed: seeds the envs, the initial weights, the choices and the batches.
        device: torch's device. `auto` takes a CUDA GPU if there is one, and if the networks have a
            convolution or over 200,000 weights. Smaller ones are no faster there.
        **sb3_settings: other arguments of Stable-Baselines3, such as `monitor_wrapper`. Those for
            gSDE, action noise and its own buffers are accepted only at their defaults.

    Attributes:
        policy: the `OptionsPolicy` that it trains.
        explorer: the `Policy` with which it collects, which draws from `policy`.
        lasting_weight: the weight of the cloning loss in each update; see `clone`.
        num_ticks: how many ticks it has collected.
    """

    policy: OptionsPolicy

    _ACTION_SPACES: ClassVar[tuple[type, ...]]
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
        given: LearnerSettings,
        *,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        **sb3_settings: Any,
    ) -> None:
        policy, others = base_arguments(type(self), policy, policy_kwargs, sb3_settings)
        super().__init__(
            policy,
            env,
            given.n_steps,
            given.gamma,
            learning_rate=given.learning_rate,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device=device,
            **others,
        )
        self.batch_size, self.max_grad_norm = given.batch_size, given.max_grad_norm
        self.anneal, self._chooses_device = given.anneal, device == "auto"
        self.lasting_weight = 0.0
        self._expert: ExpertDecisions | None = None
        self._policy_settings: dict[str, Any] = {}

    @abstractmethod
    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        """Train on one round's decisions, and return the figures to log under `train/`."""

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train on the env's own rewards.

        Args:
            total_timesteps: how many decisions to collect. The last round is completed.
            callback: Stable-Baselines3 callbacks.
            log_interval: the number of rounds between writes of the log, or None for no writes.
            tb_log_name: the name of the run in TensorBoard, by default that of the class.
            reset_num_timesteps: start the counters, the schedules and the episodes anew. False
                continues an earlier training.
            progress_bar: show a progress bar.

        Returns:
            This learner.
        """
        rounds = self.rounds(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )
        for iteration, decisions in enumerate(rounds, start=1):
            self.update(decisions, TrainingReward())
            self._record_speed(iteration)
        return self

    def update(self, decisions: Decisions, reward: DecisionReward) -> None:
        """Train the policy on one round's decisions.

        The first update also sets the statistics that standardise observations, unless
        demonstrations have set them.

        Args:
            decisions: the round, as `rounds` yields it.
            reward: a function such as `hrl.rewards.TrainingReward`. `reward(decisions, gamma)`
                returns each decision's discounted reward, `(decisions,)`.
        """
        self.policy.inputs.fit(decisions.tick_obs)
        self._train_and_log(partial(self._update, decisions, reward))

    def _train_and_log(self, work: Callable[[], dict[str, float]]) -> None:
        """Run `work` at the scheduled learning rate, and log the figures that it returns."""
        self._check_has_expert()
        remaining = self._current_progress_remaining
        rate = self.lr_schedule(remaining) * (remaining if self.anneal else 1.0)
        update_learning_rate(self.policy.optimizer, rate)
        for name, value in (work() | {"learning_rate": rate, "n_updates": self._n_updates}).items():
            self.logger.record(f"train/{name}", value)

    @takes(CloningSettings)
    def clone(self, expert: ExpertDecisions, steps: int, **settings: Any) -> None:
        """Fit the policy to an expert by behavioural cloning: minimise −log π(option | obs).

        The mask is ignored. `save` does not store `expert`, so a lasting loss needs it again after
        `load`: call this method with `steps=0`.

        Args:
            expert: the expert's observations, labelled with options by `Demonstrations.decisions`.
            steps: the number of gradient steps, each on a batch of 256 decisions (with memory, on
                whole episodes that add up to at least as many).
            **settings: those of `CloningSettings`.
        """
        given = CloningSettings(**settings)
        check_count("steps", steps, least=0)
        check_range("lasting_weight", given.lasting_weight, 0)
        check_positive("learning_rate", given.learning_rate)
        self._expert, self.lasting_weight = expert, given.lasting_weight
        self.policy.inputs.fit(expert.obs)
        fit_to_expert(self.policy, expert, steps, given.learning_rate, self._rng, given.prioritized)
        if steps:
            self._after_cloning()

    def _after_cloning(self) -> None:
        """Called when cloning has changed the weights. DQN copies them to its target network."""

    def predict(  # type: ignore[override]
        self,
        observation: dict[str, Array],
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """Choose an allowed option for one observation or a batch, as in Stable-Baselines3.

        Args:
            observation: a dict of `obs` and `mask`, `(options,)` or `(rows, options)`.
            state: for a policy with memory, the state that the previous call returned.
            episode_start: `(rows,)` which rows start an episode, and so lose their state.
            deterministic: take the best option, and do not draw one.
            action_masks: a second mask of the same shape, as `MaskablePPO` takes. An option must be
                in both.

        Returns:
            The choices, and the state for the next call.

        Raises:
            InputError: if an argument has the wrong shape, or a row's masks leave no option.
        """
        check_has_mask(observation)
        if action_masks is not None:
            mask = np.asarray(observation["mask"])
            observation = observation | {
                "mask": mask * as_mask("action_masks", action_masks, mask.shape)
            }
        return self.policy.predict(observation, state, episode_start, deterministic)

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the envs' next reset, the policy's choices and the order of the updates.

        Each gets a seed that is derived from `seed`. Env `i` does not get `seed + i`, as it does
        in Stable-Baselines3, because trainings with nearby seeds would then share their episodes.

        Args:
            seed: from 0 to 2³² − 1. None changes nothing.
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

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self.explorer = self.policy._explorer()

    def _replace_settings(self, settings: dict[str, Any]) -> None:
        for name, value in refuse_unsupported(**settings).items():
            setattr(self, "_stats_window_size" if name == "stats_window_size" else name, value)
        for name in "learning_rate", "clip_range":
            if getattr(self, name, None) == 0:  # as is usual for a model that will only predict
                setattr(self, name, ConstantSchedule(0))

    def _check_settings(self) -> None:
        super()._check_settings()
        as_schedule("learning_rate", self.learning_rate)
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
        if not isinstance(self.action_space, self._ACTION_SPACES):
            kinds = " or ".join(kind.__name__ for kind in self._ACTION_SPACES)
            raise InputError(
                f"expected {kinds} choices, got {self.action_space}; add a planner, "
                "or choose a learner that takes them: learner=ppo"
            )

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
        """Check the settings and build the policy. The constructor and `load` both end here."""
        self._check_settings()
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy_class: Any = self.policy_class
        settings = policy_arguments(policy_class, self.policy_kwargs, self._policy_settings)
        policy = policy_class(*spaces, self.lr_schedule, **settings)
        self.device = choose_device("auto" if self._chooses_device else self.device, policy)
        if self.verbose:
            print(f"Using {self.device} device")
        self.policy = policy.to(self.device)
        stored = self.policy._stored_settings()
        self._policy_settings = {k: v for k, v in stored.items() if k not in self.policy_kwargs}
        self._seed_generators(self.seed)
        self._forget_episodes()

    def _gradient_step(self, *losses: Loss, veto: Veto | None = None) -> Figures:
        """One optimiser step on the sum of one or two losses and the lasting cloning loss.

        Inside `data_parallel` the first loss gets one thread, and the others share a second. No
        weight then gets more than two gradients, whose sum is the same in either order.

        Returns the losses' figures. If `veto(figures)` is true, the weights stay as they are.
        """

        def cloning() -> tuple[Tensor, Figures]:
            assert self._expert is not None
            return self.lasting_weight * cloning_loss(self.policy, self._expert, self._rng), {}

        optimizer, (first, *rest) = self.policy.optimizer, losses
        rest += [cloning] * bool(self.lasting_weight)
        optimizer.zero_grad()
        with self.policy._training_mode():
            tasks = (partial(_backward, group) for group in ([first], rest) if group)
            figures = dict(chain(*run_in_parallel(*tasks)))
            weights = [one for group in optimizer.param_groups for one in group["params"]]
            if not _clip_gradients(weights, self.max_grad_norm):
                raise FloatingPointError("the policy's loss or its gradient is not finite")
            if veto is None or not veto(figures):
                optimizer.step()
        return figures


def mean_figures(steps: Sequence[Figures]) -> dict[str, float]:
    """The mean of each figure over those of several gradient steps that have it."""
    names = dict.fromkeys(chain(*steps))
    return {n: torch.stack([one[n] for one in steps if n in one]).mean().item() for n in names}


def _clip_gradients(weights: Sequence[Tensor], max_norm: float) -> bool:
    """Scale the gradients down to a norm of at most `max_norm`. Return whether they are finite."""
    if max_norm < math.inf:
        return bool(torch.nn.utils.clip_grad_norm_(weights, max_norm).isfinite())
    norms = torch._foreach_norm([one.grad for one in weights if one.grad is not None])
    return bool(torch.stack(norms).sum().isfinite())


def _backward(losses: Sequence[Loss]) -> list[tuple[str, Tensor]]:
    """Add the losses' gradients to the weights' `grad`, and return their named figures."""
    values, figures = zip(*(loss() for loss in losses), strict=True)
    torch.autograd.backward(values)
    return [(name, value.detach()) for own in figures for name, value in own.items()]
