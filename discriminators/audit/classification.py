"""How well scores tell the expert's samples from the policy's, and how honestly.

A discriminator trains on equally many samples of each side, so here too each side weighs half.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn import metrics

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count


class Reliability(NamedTuple):
    """For each bin that holds samples: the mean probability, the expert's share, and its weight."""

    predicted: Array
    observed: Array
    weight: Array


def auc(expert_scores: Array, policy_scores: Array) -> float:
    """The chance that a sample of the expert outscores one of the policy. Ties count half."""
    return float(metrics.auc(*roc(expert_scores, policy_scores)))


def roc(expert_scores: Array, policy_scores: Array) -> tuple[Array, Array]:
    """The shares of the policy's and of the expert's samples above a falling threshold."""
    scores, is_expert, _ = _pooled(expert_scores, policy_scores)
    return metrics.roc_curve(is_expert, scores)[:2]


def accuracy(expert_logits: Array, policy_logits: Array) -> float:
    """How often a logit has the right sign."""
    logits, is_expert, weights = _pooled(expert_logits, policy_logits)
    return float(weights @ ((logits > 0) == is_expert))


def brier(expert_logits: Array, policy_logits: Array) -> float:
    """The mean squared error of the probabilities. Always saying one half scores 0.25."""
    logits, is_expert, weights = _pooled(expert_logits, policy_logits)
    return float(weights @ (expit(logits) - is_expert) ** 2)


def reliability(expert_logits: Array, policy_logits: Array, bins: int = 10) -> Reliability:
    """The points of a reliability diagram, over equally wide bins of probability."""
    check_count("bins", bins)
    logits, is_expert, weights = _pooled(expert_logits, policy_logits)
    probability = expit(logits)
    index = np.minimum((probability * bins).astype(int), bins - 1)
    weight, predicted, observed = (
        np.bincount(index, weights * values) for values in (1.0, probability, is_expert)
    )
    held = weight > 0
    return Reliability(predicted[held] / weight[held], observed[held] / weight[held], weight[held])


def ece(expert_logits: Array, policy_logits: Array, bins: int = 10) -> float:
    """The expected calibration error: the reliability diagram's mean distance from the diagonal."""
    predicted, observed, weight = reliability(expert_logits, policy_logits, bins)
    return float(weight @ np.abs(predicted - observed))


def _pooled(expert: Array, policy: Array) -> tuple[Array, Array, Array]:
    sides = [np.asarray(side, np.float64) for side in (expert, policy)]
    for name, side in zip(("expert", "policy"), sides, strict=True):
        if side.ndim != 1 or not len(side):
            raise InputError(f"expected the {name}'s scores as (samples,), got shape {side.shape}")
        if not np.isfinite(side).all():
            raise InputError(f"expected finite scores for the {name}, got NaN or infinity")
    sizes = np.array([len(side) for side in sides])
    return np.concatenate(sides), np.repeat([True, False], sizes), np.repeat(0.5 / sizes, sizes)
