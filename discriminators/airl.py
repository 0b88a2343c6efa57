"""Adversarial inverse reinforcement learning (Fu, Luo and Levine 2018), decision by decision."""

from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from discriminators.base import Batch, LearnedDiscriminator, seeded
from discriminators.networks import TickNet
from hrl import returns
from hrl.demonstrations import Demonstrations, ExpertDecisions
from hrl.errors import InputError
from hrl.learners import OptionsPolicy
from hrl.networks.devices import to_device
from hrl.options import DecisionBuffer
from hrl.protocols import Array, Planner
from hrl.runtime.checks import check_range
from hrl.transitions import Decisions


class MaskedDecisions(NamedTuple):
    """The columns of `Decisions` that AIRL reads."""

    obs: Array
    mask: Array
    option: Array
    duration: Array
    next_obs: Array
    terminated: Array


AnyDecisions: TypeAlias = Decisions | ExpertDecisions | MaskedDecisions


def masked(decisions: AnyDecisions, mask_size: int) -> MaskedDecisions:
    """Decisions with their own masks, or an expert's with masks that allow every option."""
    if isinstance(decisions, ExpertDecisions):
        obs, *columns, _ = decisions
        return MaskedDecisions(obs, np.ones((len(obs), mask_size), bool), *columns)
    return MaskedDecisions(*(getattr(decisions, name) for name in MaskedDecisions._fields))


class _ShapedNet(nn.Module):
    """The logit g(s, o, s') + γ^τ h(s') − h(s) − log π(o | s)."""

    def __init__(self, spaces: tuple[gym.Space[Any], gym.Space[Any]], net: dict[str, Any]) -> None:
        super().__init__()
        self.reward = TickNet(*spaces, **net)
        of_state: dict[str, Any] = net | {"inputs": "state"}
        self.potential = TickNet(*spaces, **of_state).network

    def forward(
        self, state: Tensor, option: Tensor, next_state: Tensor, discount: Tensor, log_prob: Tensor
    ) -> Tensor:
        before, after = self.potential(torch.cat([state, next_state]))[:, 0].split(len(state))
        reward = self.reward(state, option, next_state, discount)
        # The last two are facts about a sample, and no inputs whose slope could be penalised.
        return reward + discount.detach() * after - before - log_prob.detach()


class Airl(LearnedDiscriminator):
    """A `DecisionRewardModel` that separates a reward from its shaping.

    π is the learner's policy under each decision's own mask, so a forced option has log π = 0.
    That holds for a random policy's decisions too: the logit is one function of a decision,
    whoever made it. An expert drove without a shield, so its decisions count as having had every
    option, as they do in cloning.

    Args:
        policy: the learner's. `to` does not move it, and a copy of this object has a copy of it.
        planner: labels the expert's ticks with options; `None` for a flat policy.
        gamma: the learner's discount for one tick.
        net: the settings of a `TickNet`, whose action is here the option.
        action_space: the env's. It matters for a flat policy whose actions do not start at 0.
        settings: those of `LearnedDiscriminator`. `absorbing_ticks` counts decisions.
    """

    def __init__(
        self,
        policy: OptionsPolicy,
        planner: Planner | None,
        gamma: float,
        net: dict[str, Any] | None = None,
        *,
        action_space: gym.Space[Any] | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        check_range("gamma", gamma, 0, 1)
        if policy.memory:
            raise InputError("AIRL scores single decisions, so it needs a policy without memory")
        space = policy.observation_space["obs"]
        with seeded(seed):
            shaped = _ShapedNet((space, policy.action_space), net or {})
        super().__init__(shaped, space, objective="gail", seed=seed, **settings)
        self._policy = (policy,)  # in a tuple, so that it does not become one of our modules
        self.planner, self.option_space, self._gamma = planner, policy.action_space, gamma
        self.mask_size = gym.spaces.flatdim(policy.observation_space["mask"])
        self.first_action = getattr(action_space, "start", 0)
        self._labelled: tuple[Demonstrations, ExpertDecisions] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the demonstrations, which the next update labels again."""
        return super().__getstate__() | {"_labelled": None}

    def expert_logits(self, decisions: AnyDecisions) -> Array:
        """The log-odds that each decision is the expert's."""
        return self._logits(decisions).cpu().numpy()

    def option_rewards(self, decisions: AnyDecisions) -> Array:
        """The reward that the learner trains on, shaping and −log π included."""
        return self._rewards(self._logits(decisions), decisions.next_obs, decisions.terminated)

    def unshaped_rewards(self, obs: Array, options: Array, next_obs: Array) -> Array:
        """The term g alone: the part of the reward that may carry over to other dynamics."""
        net = self._reward_net
        scores = self._score(lambda *x: net(*net.preprocess(*x)), obs, options, next_obs, options)
        return scores.cpu().numpy()

    def _logits(self, decisions: AnyDecisions) -> Tensor:
        return self._score(
            lambda *chunk: self.net(*self._inputs(*chunk)), *masked(decisions, self.mask_size)
        )

    @property
    def _reward_net(self) -> TickNet:
        assert isinstance(self.net, _ShapedNet)
        return self.net.reward

    @torch.no_grad()
    def _inputs(self, *columns: Array) -> tuple[Tensor, ...]:
        obs, mask, option, duration, next_obs, terminated = columns
        (policy,), net = self._policy, self._reward_net
        if policy.training:
            policy.eval()
        allowed = policy.tensor(mask).bool()
        log_prob = policy._masked_log_prob(policy.inputs(obs), policy.tensor(option), allowed)
        discount = to_device(returns.discounts(duration, terminated, self._gamma), self._device)
        states = net.obs_inputs(obs), net.action_inputs(option), net.obs_inputs(next_obs)
        return *states, discount, log_prob.to(self._device)

    def _batches(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> tuple[Batch, Batch]:
        if self._labelled is None or self._labelled[0] is not demonstrations:
            self._labelled = demonstrations, demonstrations.decisions(self.planner)
        labelled, size = self._labelled[1], min(self._batch_size, experience.num_decisions)
        self._reward_net.fit(labelled.obs, labelled.option)
        expert = labelled.take(self._rng.integers(len(labelled.obs), size=size))
        return self._batch(expert), self._batch(experience.sample(size))

    def _batch(self, decisions: AnyDecisions) -> Batch:
        side = masked(decisions, self.mask_size)
        return Batch(self._inputs(*side), side.next_obs[side.terminated])
