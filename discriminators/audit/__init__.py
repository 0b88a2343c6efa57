"""Is a learned reward any good? Each measure is a function on arrays, and `audit` takes them all.

Where a measure takes a `model`, that is any `RewardModel`, or a reward net of the `imitation`
library. A high score means expert.
"""

from discriminators.audit.auditor import audit
from discriminators.audit.classification import accuracy, auc, brier, ece, reliability, roc
from discriminators.audit.diagnosis import Finding
from discriminators.audit.distance import epic
from discriminators.audit.episodes import Evidence, gather_evidence
from discriminators.audit.result import Audit
from discriminators.audit.returns import discounted_return, prefers_finishing, ranking_spearman
from discriminators.audit.shortcuts import action_only_auc, permutation_importance
from hrl.runtime.bootstrap import bootstrap_interval

__all__ = [
    "Audit",
    "Evidence",
    "Finding",
    "accuracy",
    "action_only_auc",
    "auc",
    "audit",
    "bootstrap_interval",
    "brier",
    "discounted_return",
    "ece",
    "epic",
    "gather_evidence",
    "permutation_importance",
    "prefers_finishing",
    "ranking_spearman",
    "reliability",
    "roc",
]
