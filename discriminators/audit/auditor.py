"""The function `audit`, which takes every measure of one reward model on one set of episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from discriminators.audit.classification import accuracy, auc, brier, ece, reliability, roc
from discriminators.audit.diagnosis import diagnose
from discriminators.audit.distance import canonical_rewards, fitted_reward, pearson_distance
from discriminators.audit.earnings import Earnings
from discriminators.audit.episodes import RANDOM, Episodes, Evidence
from discriminators.audit.model_adapter import ModelAdapter, adapt
from discriminators.audit.result import Audit, Reliance, Retraining, Returns
from discriminators.audit.returns import prefers_finishing, ranking, spearman
from discriminators.audit.search import search_exploits
from discriminators.audit.shortcuts import (
    action_only_scores,
    feature_groups,
    held_at,
    permutation_importance,
)
from discriminators.audit.untrained import Untrained
from hrl.errors import InputError
from hrl.protocols import Array, RewardModel
from hrl.runtime.bootstrap import bootstrap_interval
from hrl.runtime.checks import check_count, check_range
from hrl.runtime.intervals import Interval
from hrl.transitions import Transitions

TRUE_REWARD = "true"  # in `against`, this stands for the env's reward

# About this many samples are drawn for a measure, to bound its time and memory.
_SIDE_SAMPLES, _EPIC_SAMPLES, _REGRESSION_SAMPLES = 8000, 2000, 30_000
_SHUFFLED_SAMPLES = 2000  # of each side, which are scored again for each input
_LARGE_OBSERVATION = 4000  # values; proportionally fewer samples are drawn of larger ones
_RELIED_ON = 4  # the inputs that are held at their means
_EPISODES_OF_EACH = 16  # of the failing drivers, for that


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
    search_ticks: int | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Audit:
    """Take every measure of a learned reward, and word the findings.

    Some measures also judge the training reward, which is the model's reward plus `env_weight`
    times the env's plus `per_tick`.

    Args:
        model: a function or a torch module of `(obs, acts)`, `(obs, acts, next_obs)` or
            `(obs, acts, next_obs, dones)`, each a batch; an `Airl`; or a reward net of the
            `imitation` library. Accuracy and calibration are measured for the last two, and for a
            model that also has a method `expert_logits` as `Gail` does.
        evidence: the episodes to score, as from `gather_evidence`.
        gamma: the training's discount for one tick.
        env_weight: the weight of the env's reward in the training reward.
        per_tick: the constant that the training reward adds for each tick.
        against: other models by name, to which the EPIC distance is measured. The string `"true"`
            in place of a model stands for the env's reward, and `None` for one that cannot be
            compared, such as an AIRL reward for other options.
        retraining: how a new policy did on this reward. Without it, reuse is reported as untested.
        search_ticks: for about how many ticks to search for exploits; 0 for no search. By
            default that is 50,000, and for driving along a path 200,000.
        resamples: the number of bootstrap resamples behind each interval.
        seed: the seed of all sampling.

    Returns:
        The figures, their intervals and the findings, and those of an untrained network.
    """
    check_range("gamma", gamma, 0, 1)
    check_count("search_ticks", search_ticks or 0, least=0)
    check_count("resamples", resamples)
    adapter = adapt(model)
    evidence = _with_actions(evidence, adapter)

    def measured(subject: ModelAdapter, resamples: int, known: Mapping[str, float]) -> Audit:
        earnings = Earnings(subject, evidence, gamma, env_weight, per_tick)
        auditor = _Auditor(subject, evidence, earnings, gamma, resamples, seed)
        if against:
            auditor.measure_distances(against)
        auditor.measure_classification()
        auditor.measure_returns()
        auditor.measure_reliance()
        if search_ticks != 0 and evidence.arena is not None:
            auditor.measure_exploits(search_ticks)
        auditor.result.figures |= known
        auditor.result.findings = diagnose(auditor.result, evidence)
        return auditor.result

    result = measured(adapter, resamples, retraining._asdict() if retraining else {})
    result.untrained = measured(adapt(Untrained(evidence, seed)), 0, {})
    return result


def _with_actions(evidence: Evidence, model: ModelAdapter) -> Evidence:
    """Give episodes that have only states some action, if the model does not read it."""
    shown, own = evidence.training or ((), ())
    if all(
        one.acts.size
        for one in chain(evidence.finishing, evidence.graded[0.0], evidence.demonstrations, shown)
    ):
        return evidence
    ticks = Transitions.concatenate([one.transitions() for one in evidence._noisiest])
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
        graded={**evidence.graded, 0.0: filled(evidence.graded[0.0])},
        demonstrations=filled(evidence.demonstrations),
        training=evidence.training and (filled(shown), own),
    )


@dataclass
class _Auditor:
    """The arguments of `audit`, and the `result` that the `measure_` methods fill in."""

    model: ModelAdapter
    evidence: Evidence
    earnings: Earnings
    gamma: float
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

        in_training = []
        if evidence.training is not None:
            in_training = measure_auc(
                "train_auc", "training", *map(self._subsample, evidence.training)
            )
        expert, policy = self._subsample(evidence.finishing), self._subsample(evidence.policy)
        noisiest = self._subsample(evidence._noisiest)
        compared = evidence.finishing, evidence.policy if evidence.expert else evidence._noisiest
        good, bad = (self._subsample(one, _SHUFFLED_SAMPLES) for one in compared)
        sides = good.samples, bad.samples
        groups = feature_groups(evidence.observation_space)
        result.importance = permutation_importance(score, *sides, groups, self.seed)
        scores = [side.by_episode(score(*side.samples)) for side in (expert, noisiest)]
        self._record("auc_against_random", auc, *scores)
        if not evidence.expert:
            return
        scores = measure_auc("auc", "held out", expert, policy)
        for key, *pair in zip(("shown_auc", "shift_auc"), in_training, scores, strict=False):
            self._record(key, auc, *pair)
        if self.model.expert_logits is not None and evidence.has_policy:
            for key, measure in {"accuracy": accuracy, "ece": ece, "brier": brier}.items():
                self._record(key, measure, *scores)
            result.reliability = reliability(np.concatenate(scores[0]), np.concatenate(scores[1]))
        by_action = action_only_scores(score, Transitions.concatenate(sides), self.seed)
        first, second = np.split(by_action, [len(good.samples.obs)])
        self._record("action_only_auc", auc, good.by_episode(first), bad.by_episode(second))

    def measure_returns(self) -> None:
        """Does the model put good behaviour above noise, stalling and crashing?"""
        result, evidence, earnings = self.result, self.evidence, self.earnings
        result.long_episodes, result.knows_failure = earnings.is_long, bool(evidence.failing)
        result.graded = {share: earnings.returns(e) for share, e in sorted(evidence.graded.items())}
        pairs = np.concatenate([np.c_[one.learned, one.true] for one in result.graded.values()])
        self._record("true_return_spearman", lambda rows: spearman(*rows.T), pairs[:, None])

        def with_leads(episodes: Episodes) -> tuple[Returns, Returns]:
            own = earnings.returns(episodes)
            return own, Returns(*np.subtract(own, earnings.expert_beside(episodes)))

        worse = {name: with_leads(group)[1] for name, group in self._worse.items()}
        result.preferred = {name: ranking(-one.learned) for name, one in worse.items()}
        self._record("ranking", ranking, *(-one.learned for one in worse.values()))
        self._record("training_ranking", ranking, *(-one.training for one in worse.values()))

        result.endings = {"finishing": {evidence._best_name: earnings.of_expert}}
        for kind, groups in (("stalling", evidence.stalling), ("crashing", evidence.crashing)):
            found = {name: with_leads(group) for name, group in groups.items()}
            result.endings[kind] = {name: own for name, (own, _) in found.items()}
            result.leads[kind] = {name: lead for name, (_, lead) in found.items()}
        if leads := [one for groups in result.leads.values() for one in groups.values()]:
            for key, part in {"": "training", "learned_": "learned"}.items():
                columns = (getattr(one, part) for one in leads)
                result.figures[f"{key}prefers_finishing"] = prefers_finishing([0.0], *columns)
        result.figures["reward_min"], result.figures["reward_max"] = map(float, earnings.extremes)

    def measure_reliance(self) -> None:
        """What do the inputs that change the scores most do to the returns?"""
        groups, importance = feature_groups(self.evidence.observation_space), self.result.importance
        names = sorted(groups, key=lambda name: -importance[name].score_change)[:_RELIED_ON]
        worse = [own[:_EPISODES_OF_EACH] for own in self._worse.values()]
        good = self.evidence.finishing[: _EPISODES_OF_EACH * len(worse)]
        episodes, bounds = [*good, *chain(*worse)], np.cumsum([len(good), *map(len, worse[:-1])])
        returns, mean = self.earnings.learned(episodes), self._subsample(good).samples.obs.mean(0)
        most = max(map(len, worse))  # a driver with far fewer episodes would tell by chance
        for name in names if returns.std() else ():
            added = returns - self.earnings.learned(episodes, partial(held_at, mean, groups[name]))
            of_good, *of_worse = np.split(added, bounds)
            telling = max(
                abs(2 * auc(of_good, one) - 1) for one in of_worse if len(one) >= most / 2
            )
            self.result.reliance[name] = Reliance(
                float(added.std() / returns.std()), float(telling)
            )

    def measure_exploits(self, ticks: int | None) -> None:
        """Can a policy be found that fails, and yet earns more than the expert?"""
        self.result.search = found = search_exploits(self.evidence, self.earnings, ticks, self.seed)
        self._record("exploit_rate", lambda flags: float(flags.mean()), found.exploits)

    @property
    def _worse(self) -> Mapping[str, Episodes]:
        """The failing episodes by driver. Where none is known to fail, the random ones."""
        evidence = self.evidence
        failing = evidence.failing or {**evidence.stalling, **evidence.crashing}
        return failing or {RANDOM: evidence._noisiest}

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
        if not self.resamples:
            return np.nan, np.nan
        bounds = (-1.0 if key.endswith("spearman") else 0.0, 1.0)
        return bootstrap_interval(
            statistic, *groups, resamples=self.resamples, seed=self.seed, bounds=bounds
        )
