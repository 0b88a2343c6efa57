"""The audit of a learned reward: checks of whether it is worth maximising.

`gather_evidence` runs the episodes, and `audit` takes every measure on them and words its findings.
Each measure is also a function of its own. Where one takes a `model`, that is a function or a torch
module of `(obs, acts)` or of whole transitions, or a reward net of the `imitation` library.
A high score means expert.
"""

from discriminators.audit.auditor import audit
from discriminators.audit.classification import accuracy, auc, brier, ece, reliability, roc
from discriminators.audit.distance import epic
from discriminators.audit.episodes import Evidence, gather_evidence
from discriminators.audit.result import Audit, Finding, Retraining
from discriminators.audit.returns import discounted_return, prefers_finishing, ranking
from discriminators.audit.shortcuts import action_only_auc, permutation_importance
from hrl.runtime.bootstrap import bootstrap_interval

__all__ = [
    "Audit",
    "Evidence",
    "Finding",
    "Retraining",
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
    "ranking",
    "reliability",
    "roc",
]
