"""`ModelAdapter`: one interface through which the audit scores any kind of reward model.

A model for ticks is scored on ticks. `Airl` is scored on decisions, which are packed into
`Transitions` so that every measure can treat them as it treats ticks.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from discriminators.airl import Airl, MaskedDecisions, with_masks
from discriminators.audit.episodes import Driven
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
            AIRL judges, its mask, the most that −log π may add, and its duration in ticks.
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
            There it has −log π, with which a learner is paid for its own randomness. So a driver
            that is certain gets none of that, and a noisy one no more than a random choice would.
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
    """The adapter of any model that `audit` takes."""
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


def _remembering(samples: Callable[[Trajectory], Samples]) -> Callable[[Trajectory], Samples]:
    """Labelling an episode takes longer than scoring it, and many measures ask for the same."""
    known = WeakKeyDictionary[Trajectory, Samples]()
    return lambda episode: known.get(episode) or known.setdefault(episode, samples(episode))


def _decisions(episode: Trajectory, airl: Airl) -> MaskedDecisions:
    """The episode's recorded decisions, or else a gapless chain of the planner's labels."""
    recorded = episode.decisions if isinstance(episode, Driven) else None
    if recorded is not None and recorded.mask.shape[1] == airl.mask_size:
        return with_masks(recorded, airl.mask_size)
    labelled = label_decisions(episode, airl.planner, airl.first_action)
    return with_masks(labelled.take(decision_ticks(labelled.duration)), airl.mask_size)


def _adapt_airl(airl: Airl) -> ModelAdapter:
    shape = airl.option_space.shape or ()
    moving = list(airl._moving)
    first, width = math.prod(shape), math.prod(shape) + len(moving)

    most_bonus = {"as trained": np.inf, "noisy": np.log(airl.mask_size), "certain": 0.0}

    def samples(episode: Trajectory) -> Samples:
        obs, mask, option, duration, next_obs, terminated = _decisions(episode, airl)
        motion = [airl._judged(obs, option, duration, next_obs)] if moving else []
        bonus = np.full(len(obs), most_bonus[getattr(episode, "manner", "as trained")])
        acts = np.column_stack([option.reshape(len(obs), -1), *motion, mask, bonus, duration])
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
        mask, duration, after = acts[:, width:-2] > 0, acts[:, -1], moved(obs, acts, next_obs)
        return MaskedDecisions(obs, mask, options(acts), duration, after, dones)

    def reward(obs: Array, acts: Array, next_obs: Array, _: Array) -> Array:
        return airl.unshaped_rewards(obs, options(acts), moved(obs, acts, next_obs), acts[:, -1])

    return ModelAdapter(
        reward=reward,
        learner_reward=lambda *columns: airl._rewards_of_another(
            decisions(*columns), columns[1][:, -2]
        ),
        expert_logits=lambda *columns: airl.expert_logits(decisions(*columns)),
        samples=_remembering(samples),
        per_decision=True,
        without_masks=lambda batch: batch._replace(acts=batch.acts[:, [*range(width), -1]]),
    )
