"""Every measure, taken of one model on one body of evidence."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from discriminators.audit import classification, distance, shortcuts
from discriminators.audit import returns as behaviour
from discriminators.audit.diagnosis import findings_of
from discriminators.audit.episodes import Episodes, Evidence
from discriminators.audit.model_adapter import subject_of
from discriminators.audit.result import Audit, Returns
from discriminators.scoring import Scorer
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.bootstrap import bootstrap_interval
from hrl.runtime.checks import check_range
from hrl.transitions import Transitions

TRUE_REWARD = "true"
_SIDE_SAMPLES = 8000  # drawn from a side's episodes, which bounds time and memory
_EPIC_SAMPLES = 2000
_REGRESSION_SAMPLES = 30_000
_ROOMY_VALUES = 4000  # of an observation; of larger ones, such as images, fewer are drawn


class _Drawn(NamedTuple):
    """Samples of some episodes, episode after episode."""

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
    resamples: int = 200,
    seed: int = 0,
) -> Audit:
    """Judge a `RewardModel`, an `Airl` or a reward net of the `imitation` library.

    Args:
        gamma, env_weight, per_tick: those of the training. The last two make the training
            reward, which is shown beside the learned one.
        against: other models by name, for EPIC. The text `true` in a model's place stands for
            the env's reward.
    """
    check_range("gamma", gamma, 0, 1)
    auditor = _Auditor(model, evidence, gamma, resamples, seed)
    auditor.compare(against or {})
    auditor.separate()
    auditor.rank(env_weight, per_tick)
    found = auditor.found
    ends = np.mean([one.terminal for one in evidence.finishing]) > 0.5
    found.findings = findings_of(found, expert_terminates=bool(ends))
    return found


class _Auditor:
    def __init__(
        self, model: Any, evidence: Evidence, gamma: float, resamples: int, seed: int
    ) -> None:
        self.found, self._subject, self._evidence = Audit(), subject_of(model), evidence
        self._gamma, self._resamples, self._seed = gamma, resamples, seed
        self._room = min(1.0, _ROOMY_VALUES / evidence.policy[0].obs[0].size)

    def separate(self) -> None:
        """Can it tell the sides apart, how honestly, and by what?"""
        found, evidence, logits = self.found, self._evidence, self._subject.logits
        score = logits or self._subject.reward
        if evidence.training is not None:
            scores = self._scores(score, [self._draw(side) for side in evidence.training])
            self._measure("train_auc", classification.auc, *scores)
            found.roc["training"] = classification.roc(*map(np.concatenate, scores))
        if not evidence.expert:
            return
        expert, policy = self._draw(evidence.expert), self._draw(evidence.policy)
        scores = self._scores(score, [expert, policy])
        self._measure("auc", classification.auc, *scores)
        found.roc["held out"] = classification.roc(*map(np.concatenate, scores))
        if logits is not None:
            for measure in (classification.accuracy, classification.ece, classification.brier):
                self._measure(measure.__name__, measure, *scores)
            expert_logits, policy_logits = map(np.concatenate, scores)
            found.reliability = classification.reliability(expert_logits, policy_logits)
        model, both = _as_model(score), Transitions.concatenate([expert.samples, policy.samples])
        alone = shortcuts.action_only_scores(model, both, self._seed)
        ours, theirs = np.split(alone, [len(expert.samples.obs)])
        sides = expert.by_episode(ours), policy.by_episode(theirs)
        self._measure("action_only_auc", classification.auc, *sides)
        groups = shortcuts.feature_groups(evidence.observation_space)
        found.importance = shortcuts.permutation_importance(
            model, expert.samples, policy.samples, groups, self._seed
        )

    def rank(self, env_weight: float, per_tick: float) -> None:
        """Does it put good behaviour above noise, stalling and crashing?"""
        found, evidence = self.found, self._evidence

        def returns(episodes: Episodes) -> Returns:
            return self._returns(episodes, env_weight, per_tick)

        found.graded = {share: returns(group) for share, group in sorted(evidence.graded.items())}
        levels = found.graded.values()
        self._measure("ranking_spearman", behaviour.ranking_spearman, *(r.learned for r in levels))
        paid = (level.training for level in levels)
        self._measure("training_ranking_spearman", behaviour.ranking_spearman, *paid)
        pairs = np.concatenate([np.column_stack([one.learned, one.true]) for one in levels])
        self._measure("true_return_spearman", lambda x: behaviour.spearman(*x.T), pairs[:, None])

        failures = {"stalling": evidence.stalling, "crashing": evidence.crashing}
        found.endings = {"finishing": {"the expert": returns(evidence.finishing)}} | {
            kind: {name: returns(group) for name, group in groups.items()}
            for kind, groups in failures.items()
        }
        finishing, *others = chain(*(groups.values() for groups in found.endings.values()))
        for key, part in (
            ("prefers_finishing", "training"),
            ("learned_prefers_finishing", "learned"),
        ):
            sides = (getattr(one, part) for one in (finishing, *others))
            found.figures[key] = behaviour.prefers_finishing(*sides) if others else None

    def compare(self, against: Mapping[str, Any]) -> None:
        """Is it the same reward as others? The ticks come from good and bad behaviour alike."""
        if not against:
            return
        episodes = [*self._evidence.policy, *chain(*self._evidence.graded.values())]
        drawn, found = self._draw(episodes, _EPIC_SAMPLES), self.found
        samples = self._subject.unmasked(drawn.samples)
        ticks = samples.acts[:, -1].mean() if self._subject.per_decision else 1

        def canonical(reward: Scorer) -> Array:
            gamma = self._gamma**ticks
            return distance.canonical_rewards(_as_model(reward), samples, gamma, seed=self._seed)

        ours = canonical(self._subject.reward)
        for name, other in against.items():
            pairs = np.column_stack([ours, canonical(self._reward_of(name, other, episodes))])
            value = distance.pearson_distance(pairs)
            interval = self._interval(distance.pearson_distance, drawn.by_episode(pairs))
            found.epic[name] = None if np.isnan(value) else (value, *interval)
        if defined := [one[0] for one in found.epic.values() if one]:
            found.figures["epic"] = float(np.mean(defined))

    def _reward_of(self, name: str, other: Any, episodes: Episodes) -> Scorer:
        if other != TRUE_REWARD:
            if (subject := subject_of(other)).per_decision != self._subject.per_decision:
                raise InputError(f"{name}: EPIC cannot compare a reward for ticks with AIRL's")
            return subject.reward
        fitted, checked = (self._with_true_rewards(episodes[first::2]) for first in range(2))
        model = distance.fitted_reward(*fitted, self._seed)
        self.found.figures["true_reward_r2"] = float(r2_score(checked[1], model(*checked[0])))
        return subject_of(model).reward

    def _with_true_rewards(self, episodes: Episodes) -> tuple[Transitions, Array]:
        """Drawn samples, and each episode's last, which is where sparse rewards fall."""
        samples = [self._subject.samples(one) for one in episodes]
        ticks = Transitions.concatenate([one.transitions for one in samples])
        rewards = [s.true_rewards(e, self._gamma) for s, e in zip(samples, episodes, strict=True)]
        size = len(ticks.obs)
        kept = (
            np.random.default_rng(self._seed).random(size) < self._room * _REGRESSION_SAMPLES / size
        )
        kept[np.cumsum([len(one) for one in rewards]) - 1] = True
        return self._subject.unmasked(ticks.take(kept)), np.concatenate(rewards)[kept]

    def _returns(self, episodes: Episodes, env_weight: float, per_tick: float) -> Returns:
        subject, gamma, figures = self._subject, self._gamma, self.found.figures
        samples = [subject.samples(one) for one in episodes]
        ticks = Transitions.concatenate([one.transitions for one in samples])
        bounds = np.cumsum([len(one.start_ticks) for one in samples])[:-1]

        def summed(rewards: Array) -> Array:
            parts = zip(np.split(rewards, bounds), samples, strict=True)
            return np.array(
                [behaviour.discounted_return(r, gamma, s.start_ticks) for r, s in parts]
            )

        rewards = subject.reward(ticks)
        for key, extreme in (("reward_min", np.min), ("reward_max", np.max)):
            seen = rewards if figures[key] is None else np.append(rewards, figures[key])
            figures[key] = float(extreme(seen))
        paid = subject.paid(ticks) if subject.per_decision else rewards
        true = [np.zeros(len(one)) if one.rewards is None else one.rewards for one in episodes]
        added = [behaviour.discounted_return(env_weight * one + per_tick, gamma) for one in true]
        return Returns(summed(rewards), summed(paid) + added, np.array([r.sum() for r in true]))

    def _draw(self, episodes: Episodes, most: int = _SIDE_SAMPLES) -> _Drawn:
        """About `most` samples. An episode of which none is drawn is left out."""
        parts = [self._subject.samples(one).transitions for one in episodes]
        rng = np.random.default_rng(self._seed)
        share = self._room * most / sum(len(part.obs) for part in parts)
        parts = [part.take(rng.random(len(part.obs)) < share) for part in parts]
        sizes = [len(part.obs) for part in parts if len(part.obs)]
        return _Drawn(Transitions.concatenate(parts), np.cumsum(sizes)[:-1])

    @staticmethod
    def _scores(score: Scorer, sides: Sequence[_Drawn]) -> list[list[Array]]:
        return [side.by_episode(score(side.samples)) for side in sides]

    def _measure(self, key: str, statistic: Callable[..., float], *groups: Any) -> None:
        value = statistic(*(np.concatenate([np.atleast_1d(e) for e in group]) for group in groups))
        if not np.isnan(value):
            self.found.figures[key] = value
            self.found.intervals[key] = self._interval(statistic, *groups)

    def _interval(self, statistic: Callable[..., float], *groups: Any) -> tuple[float, float]:
        return bootstrap_interval(statistic, *groups, resamples=self._resamples, seed=self._seed)


def _as_model(score: Scorer) -> Callable[..., Array]:
    return lambda *ticks: score(Transitions(*ticks))
