"""`OptionCritic`, with which latent options go on learning from a reward."""

import copy
import math
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy_of_ends

from hrl.errors import InputError
from hrl.learners import OptionsLearner, OptionsPPO
from hrl.learners.base import Figures, mean_figures
from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.networks.layers import rescale_head, seeded
from hrl.protocols import Array, DecisionRewardModel
from hrl.returns import advantages
from hrl.rewards import TrainingReward
from hrl.runtime.arrays import index_ranges
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.settings import takes
from hrl.settings.training import OptionCriticSettings
from hrl.transitions import Decisions
from planners.learned.latent import LatentOptions
from planners.learned.latent_fitting import as_tensors
from planners.learned.networks import TRAINED, Weights

_CLIP, _MOST_LOG_RATIO, _MOST_NORM = 0.2, 20.0, 0.5
_LEAST_LOG_STD = -3.0
_CRITIC_LAYERS = (64, 64)


class _Ticks(NamedTuple):
    """What the losses need to know of each tick, from s by the action a to s′.

    Attributes:
        now: the options' features of s, and `then` those of s′.
        option: the one that ran, o.
        action: a, as `Networks.targets` gives it.
        old_log_prob: log π_o(a | s) when a was drawn.
        advantage: A, standardised.
        lead: Q(s′, o) − V(s′) in the same units.
        may_end: whether o's own chance decided about its end at s′.
        choices: `(ticks, options)` the policy's probabilities at s′.
        target: Q(s, o) + A, standardised as the critic's output is.
    """

    now: Tensor
    then: Tensor
    option: Tensor
    action: Tensor
    old_log_prob: Tensor
    advantage: Tensor
    lead: Tensor
    may_end: Tensor
    choices: Tensor
    target: Tensor


class _Critic(nn.Module):
    """Q(s, o), the value of being in a state while an option runs, from the options' features."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, options: int, seed: int | None) -> None:
        super().__init__()
        inputs = Inputs(gym.spaces.Box(-np.inf, np.inf, (features,)), standardize=False)
        with seeded(seed):
            self.shared = Network(inputs, 1 + options, hidden=_CRITIC_LAYERS, output_gain=0.01)
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))

    def forward(self, features: Tensor) -> Tensor:
        """Standardised values. All share one term, so an option that seldom runs keeps up."""
        outputs = self.shared(features)
        return outputs[:, :1] + outputs[:, 1:] - outputs[:, 1:].mean(dim=1, keepdim=True)

    def values(self, features: Tensor) -> Tensor:
        return self(features) * self.spread + self.mean

    def rescale(self, returns: Tensor) -> None:
        rescale_head(self.shared.head, self.mean, self.spread, returns)


@takes(OptionCriticSettings)
class OptionCritic:
    """Option-critic (Bacon, Harb and Precup 2017), beside a PPO that chooses among the options.

    It changes the options in place: what each does, π_o, and where it ends, β_o. Its critic learns
    Q(s, o) from every tick. With V(s) the mean of Q under the learner's policy:

        U(s′, o) = (1 − β_o(s′)) Q(s′, o) + β_o(s′) V(s′)
        δ = r + γ U(s′, o) − Q(s, o)

    The advantage A of a tick sums δ as GAE does, across the ends of options. π_o follows PPO's
    clipped objective on A, and β_o lowers

        β_o(s′) · (Q(s′, o) − V(s′) + switch_cost)

    The cost is that of Harb et al. (2018), in their form that affects only the endings.

    Args:
        options: `LatentOptions` that are `sampled`. They must be the planner of the learner's env.
        learner: an `OptionsPPO` without memory.
        **settings: those of `OptionCriticSettings`.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "options": "options",
        "first": "_first",
        "critic": "_critic",
        "optimizer": "_optimizer",
        "rng": "_rng",
    }

    def __init__(self, options: LatentOptions, learner: OptionsLearner, **settings: Any) -> None:
        self._given = given = OptionCriticSettings(**settings)
        for name in "learning_rate", "critic_learning_rate":
            check_positive(name, getattr(given, name))
        for name in "n_epochs", "batch_size":
            check_count(name, getattr(given, name))
        for name in "switch_cost", "ent_coef", "anchor":
            check_range(name, getattr(given, name), 0)
        check_range("gae_lambda", given.gae_lambda, 0, 1)
        if not isinstance(options, LatentOptions) or not options.draws_actions:
            raise InputError("expected LatentOptions that draw their actions: options.sampled()")
        if not isinstance(learner, OptionsPPO) or learner.policy.memory:
            raise InputError(
                "options that change need a learner that keeps no old decisions: PPO, and "
                "without memory"
            )
        self.options, self._learner = options, learner
        self._first, weights = copy.deepcopy(options), options.networks.weights
        self._weights, self._rng = as_tensors(weights), np.random.default_rng(learner.seed)
        self._critic = _Critic(len(weights.mean), len(options.option_names), learner.seed)
        own = [getattr(self._weights, name).requires_grad_() for name in TRAINED]
        groups: Any = [
            {"params": own, "lr": given.learning_rate},
            {"params": self._critic.parameters(), "lr": given.critic_learning_rate},
        ]
        self._optimizer = torch.optim.Adam(groups, eps=1e-5, fused=True)

    def check_reward(self, reward: TrainingReward) -> None:
        """Refuse a reward that does not score single ticks.

        Args:
            reward: the one to train on.
        """
        if isinstance(reward.model, DecisionRewardModel):
            raise InputError(
                "options learn from the reward of each tick, and AIRL scores only whole "
                "decisions; use discriminator=option_gail or gail"
            )

    def update(self, decisions: Decisions, reward: TrainingReward) -> None:
        """Train on one round. Call it before the learner's own `update`.

        It logs the losses, and each option's `share_K` of the ticks and mean `ticks_K`, under
        `options/` in the learner's log.

        Args:
            decisions: the round, as the learner's `rounds` yields it.
            reward: the one on which the learner trains.
        """
        self.check_reward(reward)
        given, ticks = self._given, self._ticks(decisions, reward.of_ticks(decisions))
        count, figures = max(1, round(len(ticks.now) / given.batch_size)), []
        for _ in range(given.n_epochs):
            for rows in torch.from_numpy(self._rng.permutation(len(ticks.now))).chunk(count):
                figures.append(self._step(_Ticks(*(column[rows] for column in ticks))))
        for name, value in (mean_figures(figures) | _use(decisions)).items():
            self._learner.logger.record(f"options/{name}", value)

    @torch.no_grad()
    def _ticks(self, decisions: Decisions, rewards: Array) -> _Ticks:
        networks, critic, duration = self.options.networks, self._critic, decisions.duration
        obs, acts, next_obs, dones = decisions.transitions()
        now, then = (torch.from_numpy(networks.features(one)) for one in (obs, next_obs))
        option, ended = torch.from_numpy(decisions.option.repeat(duration)), np.zeros_like(dones)
        ended[duration.cumsum() - 1] = decisions.ended
        elapsed = index_ranges(np.ones_like(duration), duration)
        allowed = networks.may_run(next_obs)
        is_free = allowed[np.arange(len(obs)), option.numpy()] & ~dones
        may_end = torch.from_numpy((elapsed < self.options.longest[option.numpy()]) & is_free)
        allowed[duration.cumsum() - 1] = decisions.next_mask
        choices = torch.from_numpy(self._learner.policy.probabilities(next_obs, allowed))

        action, later = torch.from_numpy(networks.targets(acts)), critic.values(then)
        outputs, end_logits = _outputs(self._weights, now, then, option)
        value, own = _pick(critic.values(now), option), _pick(later, option)
        lead = own - (choices * later).sum(dim=1)
        advantage = advantages(
            rewards=rewards,
            discounts=self._learner.gamma * ~dones,
            values=value.numpy(),
            next_values=(own - torch.where(may_end, end_logits.sigmoid(), 1.0) * lead).numpy(),
            streams=decisions.stream.repeat(duration),
            ended=ended,
            gae_lambda=self._given.gae_lambda,
        )
        raw, unit = torch.from_numpy(advantage).float(), advantage.std() + 1e-8
        critic.rescale(value + raw)
        scaled = (raw - raw.mean()) / unit, lead / unit
        old_log_prob = self._log_prob(outputs, option, action)
        target = (value + raw - critic.mean) / critic.spread
        return _Ticks(now, then, option, action, old_log_prob, *scaled, may_end, choices, target)

    def _step(self, ticks: _Ticks) -> Figures:
        self._optimizer.zero_grad()
        losses = self._losses(ticks)
        torch.stack(list(losses.values())).sum().backward()
        for group in self._optimizer.param_groups:
            if not torch.nn.utils.clip_grad_norm_(group["params"], _MOST_NORM).isfinite():
                raise FloatingPointError("the options' loss or its gradient is not finite")
        self._optimizer.step()
        self._weights.log_std.data.clamp_(min=_LEAST_LOG_STD)
        return {name: loss.detach() for name, loss in losses.items()}

    def _losses(self, ticks: _Ticks) -> Figures:
        given, weights, option = self._given, self._weights, ticks.option
        is_learned = option < len(weights.head)  # and not a single action that was kept
        outputs, end_logits = _outputs(weights, ticks.now, ticks.then, option)
        log_ratio = self._log_prob(outputs, option, ticks.action) - ticks.old_log_prob
        ratio = log_ratio.clamp(max=_MOST_LOG_RATIO).exp()
        clipped = ratio.clamp(1 - _CLIP, 1 + _CLIP)
        gain = torch.minimum(ratio * ticks.advantage, clipped * ticks.advantage)
        end_chance, log_std = end_logits.sigmoid(), _log_std(weights, option)
        is_discrete = ticks.action.ndim == 1
        entropy = _cross_entropy(outputs, outputs) if is_discrete else log_std.sum(dim=1)
        entropy = entropy + cross_entropy_of_ends(end_logits, end_chance, reduction="none")
        starts = ticks.then @ weights.start + weights.start_bias  # so that `label` keeps up
        losses = {
            "action_loss": -gain * is_learned,
            "end_loss": end_chance * (ticks.lead + given.switch_cost) * ticks.may_end,
            "entropy_loss": -given.ent_coef * entropy * is_learned,
            "start_loss": -(ticks.choices[:, : starts.shape[1]] * starts.log_softmax(1)).sum(1),
            "value_loss": (_pick(self._critic(ticks.now), option) - ticks.target).square(),
        }
        if given.anchor:
            first = as_tensors(self._first.networks.weights)
            was, ends = _outputs(first, ticks.now, ticks.then, option)
            if is_discrete:
                drift = _cross_entropy(was, outputs)
            else:
                spread = (was - outputs).square() + (2 * _log_std(first, option)).exp()
                drift = (spread / (2 * log_std).exp() / 2 + log_std).sum(dim=1)
            drift = drift + cross_entropy_of_ends(end_logits, ends.sigmoid(), reduction="none")
            losses["anchor_loss"] = given.anchor * drift * is_learned
        return {name: loss.mean() for name, loss in losses.items()}

    def _log_prob(self, outputs: Tensor, option: Tensor, action: Tensor) -> Tensor:
        """log π_o(a | s). An action on a bound has the chance of all that were clipped to it."""
        if action.ndim == 1:
            return _pick(outputs.log_softmax(dim=1), action.long())
        log_std = _log_std(self._weights, option)
        low, high = map(torch.from_numpy, self.options.networks.bounds)
        deviation = (action - outputs) / log_std.exp()
        inside = -deviation.square() / 2 - log_std - math.log(2 * math.pi) / 2
        beyond = torch.special.log_ndtr(torch.where(action <= low, deviation, -deviation))
        return torch.where((low < action) & (action < high), inside, beyond).sum(dim=1)


def _outputs(weights: Weights, now: Tensor, then: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs for the action at s, and the logit of ending at s′, of each tick's option."""
    own = option.clamp(max=len(weights.head) - 1).repeat(2)
    outputs = weights.outputs(torch.cat([now, then]))[own, torch.arange(len(own))]
    return outputs[: len(now), :-1], outputs[len(now) :, -1]


def _log_std(weights: Weights, option: Tensor) -> Tensor:
    return weights.log_std[option.clamp(max=len(weights.head) - 1), 0]


def _pick(table: Tensor, columns: Tensor) -> Tensor:
    return table.gather(1, columns[:, None])[:, 0]


def _cross_entropy(true_logits: Tensor, logits: Tensor) -> Tensor:
    return -(true_logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1)


def _use(decisions: Decisions) -> dict[str, float]:
    options = decisions.mask.shape[1]
    begun, ticks = (np.bincount(decisions.option, w, options) for w in (None, decisions.duration))
    shares = {f"share_{k}": ticks[k] / ticks.sum() for k in range(options)}
    return shares | {f"ticks_{k}": ticks[k] / begun[k] for k in np.flatnonzero(begun)}
