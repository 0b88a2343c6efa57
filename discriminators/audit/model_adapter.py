"""`ModelAdapter`: one interface through which the audit scores any kind of reward model.

A model for ticks is scored on ticks. `Airl` is scored on decisions, which are packed into
`Transitions` so that every measure can treat them as it treats ticks.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from discriminators.airl import Airl, MaskedDecisions, with_masks
from discriminators.audit.episodes import RecordedTrajectory
from discriminators.imitation import is_reward_net, single_precision
from discriminators.scoring import checked_model
from hrl.demonstrations.dataset import label_decisions
from hrl.errors import InputError
from hrl.protocols import Array, RewardModel
from hrl.returns import option_returns
from hrl.runtime.arrays import decision_ticks
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory, Transitions


class Samples(NamedTuple):
    """An episode cut into the samples that a model scores, which are ticks or decisions.

    Attributes:
        transitions: a row for each sample. A decision's `acts` holds its option, any motion that
            AIRL judges, its mask and its duration in ticks, side by side.
        start_ticks: `(samples,)` the tick at which each sample starts.
    """

    transitions: Transitions
    start_ticks: Array

    def true_rewards(self, episode: Trajectory, gamma: float) -> Array:
        """`(samples,)` the env's reward Σ γᵏ rₖ over the ticks of each sample."""
        if episode.rewards is None:
            raise InputError("the true reward needs episodes that hold the env's rewards")
        durations = np.diff(self.start_ticks, append=len(episode))
        return option_returns(episode.rewards, durations, gamma)


class ModelAdapter(NamedTuple):
    """The scores of a reward model, as functions of the columns of `Samples.transitions`.

    Attributes:
        reward: the learned reward. For AIRL this is the term g.
        learner_reward: what a learner gets from the model. It differs from `reward` in AIRL alone.
        expert_logits: the log-odds of the expert, or `None` if the model gives no probabilities.
        samples: cuts an episode into the samples that the model scores.
        per_decision: whether those are decisions and not ticks.
        without_masks: drops the masks from samples of decisions. `reward` does not need them.
    """

    reward: RewardModel
    learner_reward: RewardModel
    expert_logits: RewardModel | None
    samples: Callable[[Trajectory], Samples]
    per_decision: bool = False
    without_masks: Callable[[Transitions], Transitions] = lambda samples: samples


def adapt(model: Any) -> ModelAdapter:
    """The adapter of a `RewardModel`, an `Airl` or a reward net of the `imitation` library."""
    if isinstance(model, Airl):
        return _adapt_airl(model)
    reward, logits = checked_model(model), None
    if is_reward_net(model):
        logits = checked_model(lambda *ticks: _logit_net(model).predict(*single_precision(*ticks)))
    elif hasattr(model, "expert_logits"):
        logits = checked_model(model.expert_logits)
    return ModelAdapter(reward, reward, logits, _ticks)


def _logit_net(net: Any) -> Any:
    """The net inside the wrappers with which `imitation` turns logits into rewards."""
    wrappers = ("NormalizedRewardNet", "RewardNetFromDiscriminatorLogit")
    return _logit_net(net.base) if type(net).__name__ in wrappers else net


def _ticks(episode: Trajectory) -> Samples:
    return Samples(episode.transitions(), np.arange(len(episode)))


def _decisions(episode: Trajectory, airl: Airl) -> MaskedDecisions:
    """The episode's recorded decisions, or else a gapless chain of the planner's labels."""
    recorded = episode.decisions if isinstance(episode, RecordedTrajectory) else None
    if recorded is not None and recorded.mask.shape[1] == airl.mask_size:
        return with_masks(recorded, airl.mask_size)
    labelled = label_decisions(episode, airl.planner, airl.first_action)
    return with_masks(labelled.take(decision_ticks(labelled.duration)), airl.mask_size)


def _adapt_airl(airl: Airl) -> ModelAdapter:
    shape = airl.option_space.shape or ()
    moving = list(airl._moving)
    first, width = math.prod(shape), math.prod(shape) + len(moving)

    def samples(episode: Trajectory) -> Samples:
        obs, mask, option, duration, next_obs, terminated = _decisions(episode, airl)
        motion = [airl._judged(obs, option, duration, next_obs)] if moving else []
        acts = np.column_stack([option.reshape(len(obs), -1), *motion, mask, duration])
        starts = np.cumsum(duration) - duration
        return Samples(Transitions(dense(obs), acts, dense(next_obs), terminated), starts)

    def options(acts: Array) -> Array:
        return acts[:, :first].reshape(-1, *shape).astype(airl.option_space.dtype)

    def moved(obs: Array, acts: Array, next_obs: Array) -> Array:
        """`next_obs` with the motion of `acts`, which goes along when a measure swaps those."""
        if moving:
            next_obs = next_obs.copy()
            next_obs[:, moving] = obs[:, moving] + acts[:, first:width] * acts[:, -1:]
        return next_obs

    def decisions(obs: Array, acts: Array, next_obs: Array, dones: Array) -> MaskedDecisions:
        mask, duration, after = acts[:, width:-1] > 0, acts[:, -1], moved(obs, acts, next_obs)
        return MaskedDecisions(obs, mask, options(acts), duration, after, dones)

    def reward(obs: Array, acts: Array, next_obs: Array, _: Array) -> Array:
        return airl.unshaped_rewards(obs, options(acts), moved(obs, acts, next_obs), acts[:, -1])

    return ModelAdapter(
        reward=reward,
        learner_reward=lambda *columns: airl.option_rewards(decisions(*columns)),
        expert_logits=lambda *columns: airl.expert_logits(decisions(*columns)),
        samples=samples,
        per_decision=True,
        without_masks=lambda batch: batch._replace(acts=batch.acts[:, [*range(width), -1]]),
    )
