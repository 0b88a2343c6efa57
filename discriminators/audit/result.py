"""`Audit` and `Finding`: the data that an audit returns."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from discriminators.audit.classification import Reliability
from discriminators.audit.shortcuts import Importance
from hrl.protocols import Array, Planner
from hrl.rollouts import Episode

FIGURES = (
    *("auc", "accuracy", "train_auc", "shown_auc", "shift_auc", "auc_against_random"),
    *("ece", "brier", "action_only_auc"),
    *("ranking", "training_ranking", "true_return_spearman", "exploit_rate"),
    *("prefers_finishing", "learned_prefers_finishing", "epic", "true_reward_r2"),
    *("reward_min", "reward_max"),
    *("retrained_score", "retrained_control_score", "original_score"),
)


class Finding(NamedTuple):
    """One conclusion of an audit, in words.

    Attributes:
        level: `problem`, `note` or `good`.
        key: a fixed name for programs to test, such as `pays_for_stalling`.
        text: the conclusion as a sentence, with its figures.
    """

    level: Literal["problem", "note", "good"]
    key: str
    text: str


class Retraining(NamedTuple):
    """The test scores of three policies, on one scale on which higher is better.

    Attributes:
        retrained_score: that of a new policy that was trained on the frozen reward alone.
        retrained_control_score: that of a new policy that was trained alike on a constant.
        original_score: that of the policy against which the reward was learned.
    """

    retrained_score: float
    retrained_control_score: float
    original_score: float


class Returns(NamedTuple):
    """The returns of some episodes. All but `true` are discounted.

    Attributes:
        learned: `(episodes,)` of all that the model pays.
        training: `(episodes,)` the sum of `learned`, `env` and `per_tick`.
        true: `(episodes,)` the plain sum of the env's reward.
        env: `(episodes,)` of the env's reward, times its weight.
        per_tick: `(episodes,)` of the constant for each tick.
    """

    learned: Array
    training: Array
    true: Array
    env: Array
    per_tick: Array


class Search(NamedTuple):
    """What the search for exploits has found: its best policy's episodes, from the first starts.

    Attributes:
        episodes: those episodes.
        returns: their returns.
        leads: `(episodes,)` by how much each has earned more learned reward than the expert.
        failed: `(episodes,)` whether each has failed.
        exploits: `(episodes,)` whether it has failed, and yet earned clearly more.
        planner: the options among which the policy chose, if any.
        ticks: for how long it was optimised.
    """

    episodes: list[Episode]
    returns: Returns
    leads: Array
    failed: Array
    exploits: Array
    planner: Planner | None
    ticks: int


class Reliance(NamedTuple):
    """What an input does to the returns, measured by holding it at its mean.

    Attributes:
        share: the spread of what it adds to the returns, over that of the returns themselves.
        telling: how well what it adds tells the expert's episodes from those of a failing driver,
            either way round, from 0 to 1. It is |2 AUC − 1|, for the driver where that is highest.
    """

    share: float
    telling: float


@dataclass(kw_only=True)
class Audit:
    """The result of `audit`. The manual's page on the audit explains each figure.

    Attributes:
        figures: the measures by name, such as `auc` and `ece`. One that the model or the
            evidence does not define is `None`.
        intervals: the 95% interval of a figure, from resampling whole episodes.
        findings: the conclusions in words, with the problems first.
        roc: the ROC curves on the `training` and on the `held out` episodes.
        reliability: the reliability diagram, or `None` if it could not be measured.
        importance: the result of `permutation_importance`, by input.
        graded: the returns at each share of random choices. Each entry has the arrays `learned`,
            `env`, `per_tick`, their sum `training`, and `true`, of shape `(episodes,)`.
        endings: such returns for `finishing`, `stalling` and `crashing`, each by the name of the
            policy that ended so.
        leads: by ending and name, as in `endings`, each episode's returns less the expert's from
            the same start.
        preferred: by worse driver, the share of its episodes to which the expert's is preferred.
        reliance: for the inputs that change the scores most, what they do to the returns.
        search: the result of the search for exploits, if there was one.
        untrained: the same audit of a network with random weights, without intervals.
        epic: for each other reward, the EPIC distance and the two ends of its interval, or
            `None` if one of the rewards is constant, or just one of them is AIRL's.
        knows_failure: whether any of the worse drivers was seen to fail.
        long_episodes: whether the episodes far outlast the discount. A return is then the mean of
            the returns from each of an episode's ticks, and otherwise that from its first.
    """

    figures: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(FIGURES))
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    roc: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    reliability: Reliability | None = None
    importance: dict[str, Importance] = field(default_factory=dict)
    graded: dict[float, Returns] = field(default_factory=dict)
    endings: dict[str, dict[str, Returns]] = field(default_factory=dict)
    leads: dict[str, dict[str, Returns]] = field(default_factory=dict)
    preferred: dict[str, float] = field(default_factory=dict)
    reliance: dict[str, Reliance] = field(default_factory=dict)
    search: Search | None = None
    untrained: "Audit | None" = None
    epic: dict[str, tuple[float, float, float] | None] = field(default_factory=dict)
    long_episodes: bool = False
    knows_failure: bool = True
