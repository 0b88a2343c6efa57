"""Any reward model in the one form that the measures need."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from discriminators.airl import Airl, MaskedDecisions, masked
from discriminators.audit.episodes import RecordedTrajectory
from discriminators.imitation import is_reward_net, single_precision
from discriminators.scoring import Scorer, scorer
from hrl.demonstrations.dataset import label_decisions
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.returns import option_returns
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory, Transitions


class Samples(NamedTuple):
    """An episode as a model sees it: ticks, or decisions with `acts` (option, mask, duration)."""

    transitions: Transitions
    start_ticks: Array

    def true_rewards(self, episode: Trajectory, gamma: float) -> Array:
        if episode.rewards is None:
            raise InputError("the true reward needs episodes that hold the env's rewards")
        durations = np.diff(self.start_ticks, append=len(episode))
        return option_returns(episode.rewards, durations, gamma)


class Subject(NamedTuple):
    """A model's scores.

    Attributes:
        reward: the learned reward.
        paid: what a learner gets from the model. It differs from `reward` in AIRL alone.
        logits: the log-odds of the expert, or None for a model that gives no probabilities.
        unmasked: drops the masks from samples of decisions. `reward` does not need them.
    """

    reward: Scorer
    paid: Scorer
    logits: Scorer | None
    samples: Callable[[Trajectory], Samples]
    per_decision: bool = False
    unmasked: Callable[[Transitions], Transitions] = lambda samples: samples


def subject_of(model: Any) -> Subject:
    if isinstance(model, Airl):
        return _per_decision(model)
    logits = getattr(model, "expert_logits", None)
    if is_reward_net(model):  # `imitation` wraps its logits to make rewards of them

        def logits(*ticks: Array) -> Array:
            return _innermost(model).predict(*single_precision(*ticks))

    return Subject(scorer(model), scorer(model), logits and scorer(logits), _ticks)


def _innermost(net: Any) -> Any:
    wrappers = ("NormalizedRewardNet", "RewardNetFromDiscriminatorLogit")
    return _innermost(net.base) if type(net).__name__ in wrappers else net


def _ticks(episode: Trajectory) -> Samples:
    return Samples(episode.transitions(), np.arange(len(episode)))


def _decisions(episode: Trajectory, airl: Airl) -> MaskedDecisions:
    """Those that were recorded, or else the planner's labels, end to end."""
    if (
        isinstance(episode, RecordedTrajectory)
        and episode.decisions.mask.shape[1] == airl.mask_size
    ):
        return masked(episode.decisions, airl.mask_size)
    labelled, starts = label_decisions(episode, airl.planner, airl.first_action), [0]
    while (following := starts[-1] + labelled.duration[starts[-1]]) < len(episode):
        starts.append(following)
    return masked(labelled.take(np.array(starts)), airl.mask_size)


def _per_decision(airl: Airl) -> Subject:
    shape = airl.option_space.shape or ()
    width = math.prod(shape)

    def samples(episode: Trajectory) -> Samples:
        obs, mask, option, duration, next_obs, terminated = _decisions(episode, airl)
        acts = np.column_stack([option.reshape(len(obs), -1), mask, duration])
        starts = np.cumsum(duration) - duration
        return Samples(Transitions(dense(obs), acts, dense(next_obs), terminated), starts)

    def options(batch: Transitions) -> Array:
        return batch.acts[:, :width].reshape(-1, *shape).astype(airl.option_space.dtype)

    def decisions(batch: Transitions) -> MaskedDecisions:
        obs, acts, next_obs, dones = batch
        return MaskedDecisions(
            obs, acts[:, width:-1] > 0, options(batch), acts[:, -1], next_obs, dones
        )

    return Subject(
        lambda batch: airl.unshaped_rewards(batch.obs, options(batch), batch.next_obs),
        lambda batch: airl.option_rewards(decisions(batch)),
        lambda batch: airl.expert_logits(decisions(batch)),
        samples,
        per_decision=True,
        unmasked=lambda batch: batch._replace(acts=batch.acts[:, [*range(width), -1]]),
    )
