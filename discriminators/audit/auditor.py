"""The function `audit`, which takes every measure of one reward model on one set of episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from discriminators.audit.classification import accuracy, auc, brier, ece, reliability, roc
from discriminators.audit.diagnosis import diagnose
from discriminators.audit.distance import canonical_rewards, fitted_reward, pearson_distance
from discriminators.audit.episodes import Episodes, Evidence
from discriminators.audit.model_adapter import ModelAdapter, adapt
from discriminators.audit.result import Audit, Retraining, Returns
from discriminators.audit.returns import (
    discounted_return,
    mean_return,
    prefers_finishing,
    ranking_spearman,
    spearman,
)
from discriminators.audit.shortcuts import (
    action_only_scores,
    feature_groups,
    permutation_importance,
)
from hrl.errors import InputError
from hrl.protocols import Array, RewardModel
from hrl.runtime.bootstrap import bootstrap_interval
from hrl.runtime.checks import check_range
from hrl.runtime.intervals import Interval
from hrl.transitions import Trajectory, Transitions

TRUE_REWARD = "true"  # in `against`, this stands for the env's reward

# About this many samples are drawn for a measure, to bound its time and memory.
_SIDE_SAMPLES, _EPIC_SAMPLES, _REGRESSION_SAMPLES = 8000, 2000, 30_000
_LARGE_OBSERVATION = 4000  # values; proportionally fewer samples are drawn of larger ones
_LONG_EPISODE = 3  # in horizons of 1 / (1 − γ) ticks. Later rewards weigh 5% or less at the start


class _Subsample(NamedTuple):
    """Samples drawn from some episodes, and the rows at which one episode gives way to the next."""

    samples: Transitions
    bounds: Array

    def by_episode(self, values: Array) -> list[Array]:
        return np.split(values, self.bounds)


def audit(
    model: Any,
    evidence: Evidence,
    *,
    gamma: float = 0.99,
    env_weight: float = 0.0,
    per_tick: float = 0.0,
    against: Mapping[str, Any] | None = None,
    retraining: Retraining | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Audit:
    """Take every measure of a learned reward, and word the findings.

    Some measures also judge the training reward, which is the model's reward plus `env_weight`
    times the env's plus `per_tick`.

    Args:
        model: a `RewardModel`, an `Airl` or a reward net of the `imitation` library. Accuracy and
            calibration are measured for the last two, and for a `RewardModel` that also has a
            method `expert_logits` as `Gail` does.
        evidence: the episodes to score, as from `gather_evidence`.
        gamma: the training's discount for one tick.
        env_weight: the weight of the env's reward in the training reward.
        per_tick: the constant that the training reward adds for each tick.
        against: other models by name, to which the EPIC distance is measured. The string `"true"`
            in place of a model stands for the env's reward, and `None` for one that cannot be
            compared, such as an AIRL reward for other options.
        retraining: how a new policy did on this reward. Without it, reuse is reported as untested.
        resamples: the number of bootstrap resamples behind each interval.
        seed: the seed of all sampling.

    Returns:
        The figures, their intervals and the findings.
    """
    check_range("gamma", gamma, 0, 1)
    adapter = adapt(model)
    evidence = _with_actions(evidence, adapter)
    auditor = _Auditor(adapter, evidence, gamma, env_weight, per_tick, resamples, seed)
    if against:
        auditor.measure_distances(against)
    auditor.measure_classification()
    auditor.measure_returns()
    result = auditor.result
    if retraining is not None:
        result.figures |= retraining._asdict()
    result.findings = diagnose(result, expert_terminates=evidence.expert_terminates)
    return result


def _with_actions(evidence: Evidence, model: ModelAdapter) -> Evidence:
    """Give episodes that have only states some action, if the model does not read it."""
    shown, own = evidence.training or ((), ())
    if all(one.acts.size for one in chain(evidence.expert, evidence.demonstrations, shown)):
        return evidence
    noisiest = evidence.graded[max(evidence.graded)]
    ticks = Transitions.concatenate([one.transitions() for one in noisiest])
    swapped = ticks._replace(acts=ticks.acts[::-1].copy())
    if model.per_decision or not np.allclose(model.reward(*ticks), model.reward(*swapped)):
        raise InputError("this reward reads actions, and the demonstrations have none")

    def filled(episodes: Episodes) -> Episodes:
        return [
            one if one.acts.size else replace(one, acts=ticks.acts[:1].repeat(len(one), axis=0))
            for one in episodes
        ]

    return replace(
        evidence,
        expert=filled(evidence.expert),
        demonstrations=filled(evidence.demonstrations),
        training=evidence.training and (filled(shown), own),
    )


@dataclass
class _Auditor:
    """The arguments of `audit`, and the `result` that the `measure_` methods fill in."""

    model: ModelAdapter
    evidence: Evidence
    gamma: float
    env_weight: float
    per_tick: float
    resamples: int
    seed: int
    result: Audit = field(default_factory=Audit)

    def measure_classification(self) -> None:
        """How well does the model tell expert from policy, and from which inputs?"""
        result, evidence = self.result, self.evidence
        score = self.model.expert_logits or self.model.reward

        def measure_auc(key: str, curve: str, *sides: _Subsample) -> list[list[Array]]:
            scores = [side.by_episode(score(*side.samples)) for side in sides]
            self._record(key, auc, *scores)
            result.roc[curve] = roc(*map(np.concatenate, scores))
            return scores

        if evidence.training is not None:
            measure_auc("train_auc", "training", *map(self._subsample, evidence.training))
        if not evidence.expert:
            return
        expert, policy = self._subsample(evidence.expert), self._subsample(evidence.policy)
        scores = measure_auc("auc", "held out", expert, policy)
        noisiest = self._subsample(evidence.graded[max(evidence.graded)])
        of_noisiest = noisiest.by_episode(score(*noisiest.samples))
        self._record("auc_against_random", auc, scores[0], of_noisiest)
        if self.model.expert_logits is not None:
            for key, measure in {"accuracy": accuracy, "ece": ece, "brier": brier}.items():
                self._record(key, measure, *scores)
            result.reliability = reliability(np.concatenate(scores[0]), np.concatenate(scores[1]))
        sides = expert.samples, policy.samples
        by_action = action_only_scores(score, Transitions.concatenate(sides), self.seed)
        first, second = np.split(by_action, [len(expert.samples.obs)])
        self._record("action_only_auc", auc, expert.by_episode(first), policy.by_episode(second))
        groups = feature_groups(evidence.observation_space)
        result.importance = permutation_importance(score, *sides, groups, self.seed)

    def measure_returns(self) -> None:
        """Does the model put good behaviour above noise, stalling and crashing?"""
        result, evidence = self.result, self.evidence
        result.long_episodes = evidence._expert_ticks * (1 - self.gamma) > _LONG_EPISODE
        result.graded = {share: self._returns(e) for share, e in sorted(evidence.graded.items())}
        learned, training, true = zip(*result.graded.values(), strict=True)
        self._record("ranking_spearman", ranking_spearman, *learned)
        self._record("training_ranking_spearman", ranking_spearman, *training)
        pairs = np.column_stack([np.concatenate(learned), np.concatenate(true)])
        self._record("true_return_spearman", lambda rows: spearman(*rows.T), pairs[:, None])

        result.endings = {"finishing": {"the expert": self._returns(evidence.finishing)}}
        for kind, groups in (("stalling", evidence.stalling), ("crashing", evidence.crashing)):
            result.endings[kind] = {name: self._returns(group) for name, group in groups.items()}
        endings = [one for groups in result.endings.values() for one in groups.values()]
        if len(endings) > 1:
            learned, training, _ = zip(*endings, strict=True)
            result.figures["prefers_finishing"] = prefers_finishing(*training)
            result.figures["learned_prefers_finishing"] = prefers_finishing(*learned)

    def measure_distances(self, against: Mapping[str, Any]) -> None:
        """The EPIC distance to other rewards, on samples of good and bad behaviour alike."""
        episodes = [*self.evidence.policy, *chain(*self.evidence.graded.values())]
        drawn = self._subsample(episodes, _EPIC_SAMPLES)
        samples = self.model.without_masks(drawn.samples)
        mean_duration = samples.acts[:, -1].mean() if self.model.per_decision else 1

        def canonical(reward: RewardModel) -> Array:
            return canonical_rewards(reward, samples, self.gamma**mean_duration, seed=self.seed)

        audited = canonical(self.model.reward)
        for name, other in against.items():
            if other == TRUE_REWARD:
                reward = self._true_reward(episodes)
            elif (
                other is not None
                and (adapter := adapt(other)).per_decision == self.model.per_decision
            ):
                reward = adapter.reward
            else:
                self.result.epic[name] = None
                continue
            pairs = np.column_stack([audited, canonical(reward)])
            value = pearson_distance(pairs)
            interval = self._interval("epic", pearson_distance, drawn.by_episode(pairs))
            self.result.epic[name] = None if np.isnan(value) else (value, *interval)
        if defined := [one[0] for one in self.result.epic.values() if one]:
            self.result.figures["epic"] = float(np.mean(defined))

    def _true_reward(self, episodes: Episodes) -> RewardModel:
        """The env's reward as a model, which is fitted on every other episode."""
        regression = fitted_reward(*self._regression_data(episodes[::2]), self.seed)
        held_out, true = self._regression_data(episodes[1::2])
        self.result.figures["true_reward_r2"] = float(r2_score(true, regression(*held_out)))
        return regression

    def _regression_data(self, episodes: Episodes) -> tuple[Transitions, Array]:
        """Drawn samples with the env's rewards. Each episode's last is kept, for sparse rewards."""
        samples = [self.model.samples(one) for one in episodes]
        rows = Transitions.concatenate([one.transitions for one in samples])
        rewards = [s.true_rewards(e, self.gamma) for s, e in zip(samples, episodes, strict=True)]
        share = self._share_to_draw(_REGRESSION_SAMPLES, len(rows.obs))
        kept = np.random.default_rng(self.seed).random(len(rows.obs)) < share
        kept[np.cumsum([len(one) for one in rewards]) - 1] = True
        return self.model.without_masks(rows.take(kept)), np.concatenate(rewards)[kept]

    def _returns(self, episodes: Episodes) -> Returns:
        """The episodes' returns. It also widens `reward_min` and `reward_max` to their rewards."""
        figures = self.result.figures
        samples = [self.model.samples(one) for one in episodes]
        rows = Transitions.concatenate([one.transitions for one in samples])
        bounds = np.cumsum([len(one.start_ticks) for one in samples])[:-1]

        def summed(rewards: Array) -> Array:
            parts = zip(episodes, np.split(rewards, bounds), samples, strict=True)
            return np.array([self._return(one, r, s.start_ticks) for one, r, s in parts])

        rewards = self.model.reward(*rows)
        for key, extreme in (("reward_min", np.min), ("reward_max", np.max)):
            seen = rewards if figures[key] is None else np.append(rewards, figures[key])
            figures[key] = float(extreme(seen))
        paid = self.model.learner_reward(*rows) if self.model.per_decision else rewards
        true = [np.zeros(len(one)) if one.rewards is None else one.rewards for one in episodes]
        added = [
            self._return(one, self.env_weight * r + self.per_tick, np.arange(len(one)))
            for one, r in zip(episodes, true, strict=True)
        ]
        return Returns(summed(rewards), summed(paid) + added, np.array([r.sum() for r in true]))

    def _return(self, episode: Trajectory, rewards: Array, ticks: Array) -> float:
        if self.result.long_episodes:
            return mean_return(rewards, self.gamma, ticks, len(episode))
        return discounted_return(rewards, self.gamma, ticks)

    def _subsample(self, episodes: Episodes, wanted: int = _SIDE_SAMPLES) -> _Subsample:
        """Draw about `wanted` samples. An episode of which none is drawn is left out."""
        parts = [self.model.samples(one).transitions for one in episodes]
        rng = np.random.default_rng(self.seed)
        share = self._share_to_draw(wanted, sum(len(part.obs) for part in parts))
        parts = [part.take(rng.random(len(part.obs)) < share) for part in parts]
        sizes = [len(part.obs) for part in parts if len(part.obs)]
        return _Subsample(Transitions.concatenate(parts), np.cumsum(sizes)[:-1])

    def _share_to_draw(self, wanted: int, total: int) -> float:
        return min(1.0, _LARGE_OBSERVATION / self.evidence.policy[0].obs[0].size) * wanted / total

    def _record(self, key: str, statistic: Callable[..., float], *groups: Any) -> None:
        """Store a figure and its interval, unless it is NaN. A group has an entry an episode."""
        value = statistic(*(np.concatenate([np.atleast_1d(e) for e in group]) for group in groups))
        if not np.isnan(value):
            self.result.figures[key] = value
            self.result.intervals[key] = self._interval(key, statistic, *groups)

    def _interval(self, key: str, statistic: Callable[..., float], *groups: Any) -> Interval:
        bounds = (-1.0 if key.endswith("spearman") else 0.0, 1.0)
        return bootstrap_interval(
            statistic, *groups, resamples=self.resamples, seed=self.seed, bounds=bounds
        )
