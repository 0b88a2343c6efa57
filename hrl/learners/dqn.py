"""`OptionsDQN`: double deep Q-learning with masks and option durations."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor, nn

from hrl.learners.arguments import ENCODER_OF_POLICY, positional_as
from hrl.learners.base import DecisionReward, Figures
from hrl.learners.off_policy import OffPolicyLearner, with_one_round_length
from hrl.learners.q_policy import QPolicy
from hrl.protocols import Array
from hrl.returns import discounts
from hrl.runtime.checks import check_range
from hrl.settings import split_settings, takes
from hrl.settings.learners import DqnSettings
from hrl.transitions import Decisions


@takes(DqnSettings, OffPolicyLearner)
class OptionsDQN(OffPolicyLearner):
    """Deep Q-learning (Mnih et al. 2015) for options, with a double target and a duelling network.

    Exploration, the greedy choice and the target all keep to the mask, and what follows an option
    of τ ticks is discounted by γ^τ. The replay buffer keeps each option's ticks. They are scored
    each time they are sampled, so a learned reward never goes stale.

    One round of training has these steps:

    1. Collect `n_steps` ε-greedy decisions from each env.
    2. Add them to the replay buffer.
    3. `gradient_steps` times: sample a batch, score its ticks, and take a gradient step on the
       squared error between Q and the target.
    4. Move the target network towards the online one: after each of those steps, or else during
       collection, once in every `target_update_interval` decisions.

    It logs the figures of `OptionsLearner`, and these:

    | figure | meaning |
    | --- | --- |
    | `train/loss` | half the squared error of Q, as a mean over the round's batches |
    | `train/value_mean` | the mean Q of the options in those batches |
    | `train/exploration_rate` | the round's ε. `learn` also logs it as `rollout/exploration_rate` |
    | `train/n_updates` | the gradient steps so far |

    The arguments are those of Stable-Baselines3's DQN, and can be given by position in its order.
    Their defaults differ.

    Args:
        target_update_interval: the number of decisions between updates of the target network. By
            default it is updated after each batch. With an interval, the default of `tau` is 1.
        **settings: those of `DqnSettings` and of `OffPolicyLearner`.

    Attributes:
        replay_buffer: a `hrl.options.DecisionBuffer`.
    """

    policy_aliases = dict.fromkeys(ENCODER_OF_POLICY, QPolicy)
    policy: QPolicy

    _ACTION_SPACES = (gym.spaces.Discrete,)

    @positional_as(DQN)
    def __init__(
        self,
        policy: str | type[QPolicy] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        target_update_interval: int | None = None,
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        if settings.get("tau") is None:
            settings["tau"] = DqnSettings.tau if target_update_interval is None else 1.0
        given, others = split_settings(DqnSettings, with_one_round_length(settings))
        super().__init__(policy, env, given, **others)
        self.target_update_interval = target_update_interval
        self.exploration_fraction = given.exploration_fraction
        self.exploration_initial_eps = given.exploration_initial_eps
        self.exploration_final_eps = given.exploration_final_eps
        if _init_setup_model:
            self._setup_model()

    @property
    def exploration_rate(self) -> float:
        """ε, the chance of a random choice. Each round sets it from `exploration_schedule`."""
        return self.policy.exploration_rate

    @exploration_rate.setter
    def exploration_rate(self, rate: float) -> None:
        check_range("exploration_rate", rate, 0, 1)
        self.policy.exploration_rate = rate

    @property
    def q_net(self) -> nn.Module:
        """The online network, from `policy.obs_to_tensor`'s output to Q, `(rows, options)`."""
        return self.policy.q_net

    @property
    def q_net_target(self) -> nn.Module:
        """The target network, in the same form as `q_net`."""
        return self.policy.q_net_target

    def exploration_schedule(self, progress_remaining: float) -> float:
        """The exploration rate ε at a point of the training.

        Args:
            progress_remaining: the share of the training that remains, from 1 down to 0.

        Returns:
            ε, between `exploration_initial_eps` and `exploration_final_eps`.
        """
        share = (1.0 - progress_remaining) / max(self.exploration_fraction, 1e-9)
        rates = self.exploration_initial_eps, self.exploration_final_eps
        return float(np.interp(share, (0.0, 1.0), rates))

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        return {"exploration_rate": self.exploration_rate} | super()._update(decisions, reward)

    def _learn_from(self, batch: Decisions, rewards: Array) -> Figures:
        figures = self._gradient_step(partial(self._loss, batch, self._targets(batch, rewards)))
        if self.target_update_interval is None:
            self.policy.update_target(self.tau)
        return figures

    @torch.no_grad()
    def _targets(self, batch: Decisions, rewards: Array) -> Tensor:
        """The target y of each decision, `(decisions,)`.

        This is double DQN's (van Hasselt, Guez and Silver 2016), with the discounting of options
        (Sutton, Precup and Singh 1999). A decision earns R = Σ γᵏ rₖ in τ ticks, and ends at s':

            o' = argmax of Q_online(s', o) over the options o that the mask at s' allows
            y = R + γ^τ Q_target(s', o')

        The second term is 0 after a termination, but not after a truncation.
        """
        policy = self.policy
        x = policy.inputs(batch.next_obs)
        best = policy.greedy(x, policy.tensor(batch.next_mask))
        next_values = policy.q_values(x, target=True).gather(1, best[:, None])[:, 0]
        discount = policy.tensor(discounts(batch.duration, batch.terminated, self.gamma))
        return policy.tensor(rewards) + discount * next_values

    def _loss(self, batch: Decisions, targets: Tensor) -> tuple[Tensor, Figures]:
        """½ mean of (Q_online(s, o) − y)².

        It is squared, and not Huber's loss, since a rare collision must weigh with its whole cost.
        """
        policy = self.policy
        options = policy.tensor(batch.option)[:, None]
        values = policy.q_values(policy.inputs(batch.obs)).gather(1, options)[:, 0]
        loss = 0.5 * (values - targets).square().mean()
        return loss, {"loss": loss, "value_mean": values.mean()}

    def _check_settings(self) -> None:
        for name in "exploration_initial_eps", "exploration_final_eps", "exploration_fraction":
            check_range(name, getattr(self, name), 0, 1)
        super()._check_settings()

    def _setup_model(self) -> None:
        super()._setup_model()
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _after_cloning(self) -> None:
        self.policy.update_target(1.0)

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        super()._update_current_progress_remaining(num_timesteps, total_timesteps)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _after_step(self, decisions: Decisions) -> None:
        interval = self.target_update_interval
        if interval and self.num_timesteps % interval < len(decisions):
            self.policy.update_target(self.tau)

    def _record_speed(self, iteration: int) -> None:
        super()._record_speed(iteration)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
