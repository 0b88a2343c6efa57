"""`Airl`: adversarial inverse reinforcement learning, for options with durations and masks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from discriminators.base import Batch, BatchPair, LearnedDiscriminator
from discriminators.networks import TickNet
from hrl import returns
from hrl.demonstrations import Demonstrations, ExpertDecisions
from hrl.demonstrations.dataset import label_decisions
from hrl.errors import InputError
from hrl.learners import OptionsPolicy
from hrl.networks.devices import to_device
from hrl.networks.layers import seeded
from hrl.options import DecisionBuffer
from hrl.protocols import Array, LabellingPlanner, Planner
from hrl.runtime.checks import check_range
from hrl.settings import takes
from hrl.settings.discriminators import DiscriminatorSettings
from hrl.spaces import Choices, SetBox
from hrl.transitions import Decisions, Trajectory


class MaskedDecisions(NamedTuple):
    """The columns of `Decisions` that AIRL reads, each `(decisions, ...)`."""

    obs: Array
    mask: Array
    option: Array
    duration: Array
    next_obs: Array
    terminated: Array


AnyDecisions: TypeAlias = Decisions | ExpertDecisions | MaskedDecisions


def with_masks(decisions: AnyDecisions, mask_size: int) -> MaskedDecisions:
    """Decisions with their own masks, or an expert's with masks that allow every option."""
    if isinstance(decisions, ExpertDecisions):
        obs, *columns, _ = decisions
        return MaskedDecisions(obs, np.ones((len(obs), mask_size), bool), *columns)
    return MaskedDecisions(*(getattr(decisions, name) for name in MaskedDecisions._fields))


def _motion_columns(space: gym.Space[Any]) -> list[int]:
    return (
        [space.features.index(name) for name in space.motion] if isinstance(space, SetBox) else []
    )


class _ShapedNet(nn.Module):
    """The logit g(s, o, s') + γ^τ h(s') − h(s) − log π(o | s). `reward` is g, `potential` is h."""

    def __init__(self, spaces: tuple[gym.Space[Any], gym.Space[Any]], net: dict[str, Any]) -> None:
        super().__init__()
        moving = len(_motion_columns(spaces[0]))
        judged = gym.spaces.Box(-np.inf, np.inf, (moving,)) if moving else spaces[1]
        self.reward = TickNet(spaces[0], judged, **net)
        of_state: dict[str, Any] = net | {"inputs": "state"}
        self.potential = TickNet(*spaces, **of_state).network

    def forward(
        self, state: Tensor, option: Tensor, next_state: Tensor, discount: Tensor, log_prob: Tensor
    ) -> Tensor:
        before, after = self.potential(torch.cat([state, next_state]))[:, 0].split(len(state))
        reward = self.reward(state, option, next_state, discount)
        # The discount and log π are constants of a sample, so the gradient penalty skips them.
        return reward + discount.detach() * after - before - log_prob.detach()


@takes(DiscriminatorSettings)
class Airl(LearnedDiscriminator):
    """AIRL (Fu, Luo and Levine 2018): a `DecisionRewardModel` that separates reward from shaping.

    A decision takes option o in state s, and reaches s' after τ ticks. Its expert logit is

        f = g(s, o) + γ^τ h(s') − h(s) − log π(o | s)

    where g is the learned reward and h a learned potential. The paper has τ = 1. If the decision
    terminates its episode, γ^τ is replaced by 0. `update` minimises the same cross-entropy as
    `Gail`.

    An expert's option is only a label, which hides how it differs from what the expert did. So
    where the observations are a `SetBox` that names its `motion`, g does not read o. It reads by
    how much a tick changed those features, on average, as each side really moved.

    π is the learner's policy under the decision's own mask, so a forced option has log π = 0.
    That holds for a random policy's decisions too, since the logit must be the same function of a
    decision whoever made it. An expert drove without a shield, so its decisions count as having
    had every option, as they do in cloning.

    Args:
        policy: the learner's policy π. `to` does not move it, and a copy of the discriminator
            holds its own copy of it.
        planner: the planner that labels the expert's ticks with options, or `None` for a flat
            policy.
        gamma: the learner's discount γ for one tick.
        net: keyword arguments for the `TickNet` g, whose action is here the option. h has the
            same settings, but reads the state alone.
        action_space: the env's action space. Only a flat policy whose discrete actions do not
            start at 0 needs it.
        seed: the seed of the initial weights and the expert's batches.
        device: torch's device. `auto` chooses as it does for a learner.
        **settings: those of `DiscriminatorSettings`.

    Raises:
        InputError: if the policy has a memory, or the planner cannot label.
    """

    net: _ShapedNet
    _moving: Sequence[int] = ()

    def __init__(
        self,
        policy: OptionsPolicy,
        planner: Planner | None,
        gamma: float,
        net: dict[str, Any] | None = None,
        *,
        action_space: gym.Space[Any] | None = None,
        seed: int | None = None,
        device: str | torch.device = "auto",
        **settings: Any,
    ) -> None:
        check_range("gamma", gamma, 0, 1)
        if policy.memory:
            raise InputError(
                "AIRL scores single decisions, so it needs a policy without memory; use "
                "discriminator=gail"
            )
        if planner is not None and not isinstance(planner, LabellingPlanner):
            raise InputError(
                "AIRL expected a planner with a method label(trajectory); without one use "
                "discriminator=gail"
            )
        if isinstance(policy.action_space, Choices):
            raise InputError("AIRL cannot judge the parameters of options; use discriminator=gail")
        space = policy.observation_space["obs"]
        with seeded(seed):
            shaped = _ShapedNet((space, policy.action_space), net or {})
        super().__init__(shaped, space, DiscriminatorSettings(**settings), "gail", seed, device)
        self._policy = (policy,)  # in a tuple, so that it does not become one of our modules
        self.planner, self.option_space, self._gamma = planner, policy.action_space, gamma
        self.mask_size = gym.spaces.flatdim(policy.observation_space["mask"])
        self._moving = _motion_columns(space)
        self.first_action = getattr(action_space, "start", 0)
        self._labelled: tuple[Demonstrations, ExpertDecisions] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the labelled demonstrations. The next update labels them again."""
        return super().__getstate__() | {"_labelled": None}

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """`option_rewards` for single ticks, so that this can stand in for a `RewardModel`.

        Each tick counts as one decision for the option that is nearest to it, with nothing masked.

        Args:
            obs: `(ticks, ...)` the observations before the ticks.
            acts: `(ticks, ...)` the low-level actions.
            next_obs: `(ticks, ...)` the observations after the ticks.
            dones: `(ticks,)` whether each tick terminated its episode.

        Returns:
            The rewards, with shape `(ticks,)`.
        """
        return self.option_rewards(self._as_decisions(obs, acts, next_obs, dones))

    def expert_logits(self, decisions: Any, *ticks: Array) -> Array:
        """The log-odds f that each decision is the expert's.

        Args:
            decisions: a policy's `Decisions`, or an expert's `ExpertDecisions`.
            *ticks: with `obs, acts, next_obs, dones` as its arguments, it scores single ticks as
                `forward` does.

        Returns:
            The logits, with shape `(decisions,)`. They are not clipped.
        """
        decisions = self._as_decisions(decisions, *ticks) if ticks else decisions
        return self._logits(*with_masks(decisions, self.mask_size)).cpu().numpy()

    def option_rewards(self, decisions: AnyDecisions) -> Array:
        """The reward that the learner trains on: the `reward_form` of the clipped logit f.

        It includes the shaping and −log π, and the absorbing state where a decision terminates.

        Args:
            decisions: a policy's `Decisions`, or an expert's `ExpertDecisions`.

        Returns:
            The rewards, with shape `(decisions,)`.
        """
        logits = self._logits(*with_masks(decisions, self.mask_size))
        return self._rewards(logits, decisions.next_obs, decisions.terminated)

    def _rewards_of_another(self, decisions: MaskedDecisions, most_bonus: Array) -> Array:
        """`option_rewards` for a driver that is not π, so that −log π is at most `most_bonus`."""

        def logits(*chunk: Array) -> Tensor:
            *inputs, log_prob = self._inputs(*chunk[:-1])
            return self.net(*inputs, log_prob.maximum(-to_device(chunk[-1], self._device)))

        scores = self._score(logits, *decisions, most_bonus)
        return self._rewards(scores, decisions.next_obs, decisions.terminated)

    def unshaped_rewards(
        self, obs: Array, options: Array, next_obs: Array, durations: Array | None = None
    ) -> Array:
        """The term g alone, which is the part of the reward that may carry over to other dynamics.

        Args:
            obs: `(decisions, ...)` the observations on which the options were chosen.
            options: `(decisions,)` the options, or a flat policy's actions `(decisions, ...)`.
            next_obs: `(decisions, ...)` the observations after the options.
            durations: `(decisions,)` their ticks. They are needed only if g reads the motion.

        Returns:
            The values of g, with shape `(decisions,)`.
        """
        net, judged = self.net.reward, self._judged(obs, options, durations, next_obs)
        scores = self._score(lambda *x: net(*net.preprocess(*x)), obs, judged, next_obs, options)
        return scores.cpu().numpy()

    def _judged(self, obs: Array, option: Array, duration: Array | None, next_obs: Array) -> Array:
        """What g reads as the action: the motion, `(decisions, features)`, or else the option."""
        if not (columns := self._moving):
            return option
        if duration is None:
            raise InputError("this reward judges the motion, so it needs the decisions' durations")
        change = np.asarray(next_obs)[:, columns] - np.asarray(obs)[:, columns]
        return (change / np.asarray(duration)[:, None]).astype(np.float32)

    def _as_decisions(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Any:
        """`ExpertDecisions` of one tick each."""
        alone = (
            Trajectory(np.array([before, after]), np.array([act]), bool(done))
            for before, act, after, done in zip(obs, acts, next_obs, dones, strict=True)
        )
        parts = (label_decisions(one, self.planner, self.first_action) for one in alone)
        return ExpertDecisions(*map(np.concatenate, zip(*parts, strict=True)))

    @torch.no_grad()
    def _inputs(self, *columns: Array) -> tuple[Tensor, ...]:
        obs, mask, option, duration, next_obs, terminated = columns
        (policy,), net = self._policy, self.net.reward
        if policy.training:
            policy.eval()
        allowed = policy.tensor(mask).bool()
        log_prob = policy._masked_log_prob(policy.inputs(obs), policy.tensor(option), allowed)
        discount = to_device(returns.discounts(duration, terminated, self._gamma), self._device)
        action = net.action_inputs(self._judged(obs, option, duration, next_obs))
        states = net.obs_inputs(obs), action, net.obs_inputs(next_obs)
        return *states, discount, log_prob.to(self._device)

    def _batches(self, demonstrations: Demonstrations, experience: DecisionBuffer) -> BatchPair:
        if self._labelled is None or self._labelled[0] is not demonstrations:
            self._labelled = demonstrations, (found := demonstrations.decisions(self.planner))
            judged = self._judged(found.obs, found.option, found.duration, found.next_obs)
            self.net.reward.fit(found.obs, judged)
        labelled, size = self._labelled[1], min(self._batch_size, experience.num_decisions)
        expert = labelled.take(self._rng.integers(len(labelled.obs), size=size))
        return self._batch(expert), self._batch(experience.sample(size))

    def _batch(self, decisions: AnyDecisions) -> Batch:
        samples = with_masks(decisions, self.mask_size)
        return Batch(self._inputs(*samples), samples.next_obs[samples.terminated])
