"""Classification measures of a discriminator: AUC, ROC, accuracy, Brier score and calibration.

A discriminator trains on equally many samples of each side, the expert and the policy. So here too
the samples of each side weigh one half in all, however many they are.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn import metrics

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count


class Reliability(NamedTuple):
    """The points of a reliability diagram, one for each bin of probability that holds samples.

    Attributes:
        predicted: `(bins,)` the mean predicted probability of expert.
        observed: `(bins,)` the share of the bin's weight that really is the expert's.
        weight: `(bins,)` the bin's share of all samples' weight.
    """

    predicted: Array
    observed: Array
    weight: Array


def auc(expert_scores: Array, policy_scores: Array) -> float:
    """The area under the ROC curve (Hanley and McNeil 1982).

        AUC = P(expert score > policy score) + ½ P(expert score = policy score)

    Args:
        expert_scores: `(samples,)` the scores of the expert's samples. High means expert.
        policy_scores: `(samples,)` the scores of the policy's samples.

    Returns:
        1 if the scores separate the sides perfectly, and 0.5 if they do no better than chance.
    """
    scores, is_expert, _ = _pooled(expert_scores, policy_scores)
    expert, policy = np.sort(scores[is_expert]), np.sort(scores[~is_expert])
    below = policy.searchsorted(expert, "left").sum() + policy.searchsorted(expert, "right").sum()
    return float(below / (2 * len(expert) * len(policy)))


def roc(expert_scores: Array, policy_scores: Array) -> tuple[Array, Array]:
    """The receiver operating characteristic, with the expert as the positive class.

    Args:
        expert_scores: `(samples,)` the scores of the expert's samples. High means expert.
        policy_scores: `(samples,)` the scores of the policy's samples.

    Returns:
        The false and the true positive rates, each `(thresholds,)`. They are the shares of the
        policy's and of the expert's scores that reach a falling threshold.
    """
    scores, is_expert, _ = _pooled(expert_scores, policy_scores)
    return metrics.roc_curve(is_expert, scores)[:2]


def accuracy(expert_logits: Array, policy_logits: Array) -> float:
    """The balanced accuracy, ½ P(expert's logit > 0) + ½ P(policy's logit ≤ 0).

    Args:
        expert_logits: `(samples,)` the log-odds of being the expert's, for the expert's samples.
        policy_logits: `(samples,)` the same log-odds, for the policy's samples.

    Returns:
        A share from 0 to 1. Chance gives 0.5.
    """
    logits, is_expert, weights = _pooled(expert_logits, policy_logits)
    return float(weights @ ((logits > 0) == is_expert))


def brier(expert_logits: Array, policy_logits: Array) -> float:
    """The Brier score (Brier 1950): the mean squared error of the probability D = sigmoid(logit).

        Brier = ½ E_expert (1 − D)² + ½ E_policy D²

    Args:
        expert_logits: `(samples,)` the log-odds of being the expert's, for the expert's samples.
        policy_logits: `(samples,)` the same log-odds, for the policy's samples.

    Returns:
        A score from 0, which is best, to 1. Always saying one half scores 0.25.
    """
    logits, is_expert, weights = _pooled(expert_logits, policy_logits)
    return float(weights @ (expit(logits) - is_expert) ** 2)


def reliability(expert_logits: Array, policy_logits: Array, bins: int = 10) -> Reliability:
    """A reliability diagram: the predicted probability of expert against the observed share.

    The expert's and the policy's samples each weigh one half in all.

    Args:
        expert_logits: `(samples,)` the log-odds of being the expert's, for the expert's samples.
        policy_logits: `(samples,)` the same log-odds, for the policy's samples.
        bins: the number of equally wide bins of probability.

    Returns:
        The arrays `predicted`, `observed` and `weight`, with an entry for each bin that holds
        samples. A calibrated discriminator has `predicted` equal to `observed`.
    """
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
    """The expected calibration error (Naeini, Cooper and Hauskrecht 2015).

        ECE = Σ weight · |predicted − observed|, over the bins of `reliability`

    Args:
        expert_logits: `(samples,)` the log-odds of being the expert's, for the expert's samples.
        policy_logits: `(samples,)` the same log-odds, for the policy's samples.
        bins: the number of equally wide bins of probability.

    Returns:
        An error from 0, for a calibrated discriminator, to 1.
    """
    predicted, observed, weight = reliability(expert_logits, policy_logits, bins)
    return float(weight @ np.abs(predicted - observed))


def _pooled(expert: Array, policy: Array) -> tuple[Array, Array, Array]:
    """Both sides' scores in one array, whether each is the expert's, and weights that sum to 1."""
    sides = [np.asarray(side, np.float64) for side in (expert, policy)]
    for name, side in zip(("expert", "policy"), sides, strict=True):
        if side.ndim != 1 or not len(side):
            raise InputError(f"expected the {name}'s scores as (samples,), got shape {side.shape}")
        if not np.isfinite(side).all():
            raise InputError(f"expected finite scores for the {name}, got NaN or infinity")
    sizes = np.array([len(side) for side in sides])
    return np.concatenate(sides), np.repeat([True, False], sizes), np.repeat(0.5 / sizes, sizes)
