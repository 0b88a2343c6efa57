"""Any reward model in the one form that the measures need."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from discriminators.airl import Airl
from discriminators.scoring import Scorer, scorer
from hrl.demonstrations import ExpertDecisions, label_decisions
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.returns import option_returns
from hrl.transitions import Trajectory, Transitions


class Samples(NamedTuple):
    """An episode as a model sees it: ticks, or decisions whose `acts` are (option, duration)."""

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
    """

    reward: Scorer
    paid: Scorer
    logits: Scorer | None
    samples: Callable[[Trajectory], Samples]
    per_decision: bool = False


def subject_of(model: Any) -> Subject:
    if isinstance(model, Airl):
        return _per_decision(model)
    logits = getattr(model, "expert_logits", None)
    if hasattr(model, "predict_processed"):  # `imitation` wraps its logits to make rewards of them
        logits = _innermost(model).predict
    return Subject(scorer(model), scorer(model), logits and scorer(logits), _ticks)


def _innermost(net: Any) -> Any:
    wrappers = ("NormalizedRewardNet", "RewardNetFromDiscriminatorLogit")
    return _innermost(net.base) if type(net).__name__ in wrappers else net


def _ticks(episode: Trajectory) -> Samples:
    return Samples(episode.transitions(), np.arange(len(episode)))


def _per_decision(airl: Airl) -> Subject:
    def samples(episode: Trajectory) -> Samples:
        labelled, starts = label_decisions(episode, airl.planner, airl.first_action), [0]
        while (following := starts[-1] + labelled.duration[starts[-1]]) < len(episode):
            starts.append(following)
        obs, option, duration, next_obs, terminated, _ = labelled.take(np.array(starts))
        acts = np.column_stack([option.reshape(len(obs), -1), duration])
        return Samples(Transitions(obs, acts, next_obs, terminated), np.array(starts))

    def decisions(batch: Transitions) -> ExpertDecisions:
        space = airl.option_space
        option = batch.acts[:, :-1].reshape(-1, *(space.shape or ())).astype(space.dtype)
        ends = batch.dones, batch.dones
        return ExpertDecisions(batch.obs, option, batch.acts[:, -1], batch.next_obs, *ends)

    def reward(batch: Transitions) -> Array:
        return airl.unshaped_rewards(batch.obs, decisions(batch).option, batch.next_obs)

    return Subject(
        reward,
        lambda batch: airl.option_rewards(decisions(batch)),
        lambda batch: airl.expert_logits(decisions(batch)),
        samples,
        per_decision=True,
    )
