"""What an audit has measured."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from discriminators.audit.classification import Reliability
from discriminators.audit.diagnosis import Finding
from discriminators.audit.shortcuts import Importance
from hrl.protocols import Array

FIGURES = (
    *("auc", "accuracy", "train_auc", "ece", "brier", "action_only_auc"),
    *("ranking_spearman", "training_ranking_spearman", "true_return_spearman"),
    *("prefers_finishing", "learned_prefers_finishing", "epic", "true_reward_r2"),
    *("reward_min", "reward_max"),
)


class Returns(NamedTuple):
    """(episodes,) each: the first two discounted, the env's a plain sum."""

    learned: Array
    training: Array
    true: Array


@dataclass(kw_only=True)
class Audit:
    """The result of `audit`. docs/audit.md explains each figure.

    Attributes:
        figures: None where the model or the evidence does not define one.
        intervals: 95%, from resampling whole episodes.
        graded: the returns at each share of random choices.
        endings: the returns of `finishing`, `stalling` and `crashing`, by who did it.
        epic: the distance to each other reward, with its interval.
    """

    figures: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(FIGURES))
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    roc: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    reliability: Reliability | None = None
    importance: dict[str, Importance] = field(default_factory=dict)
    graded: dict[float, Returns] = field(default_factory=dict)
    endings: dict[str, dict[str, Returns]] = field(default_factory=dict)
    epic: dict[str, tuple[float, float, float] | None] = field(default_factory=dict)
