"""`score_samples`, which drives each ego several times to see how a policy's episodes spread."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hrl.driving.scoring.likeness import SAMPLED_METRICS, compare_samples
from hrl.driving.scoring.metrics import Drive, mean_of
from hrl.policies.sampling import CanDraw
from hrl.rollouts import Evaluation
from hrl.rollouts.sb3_models import as_policy
from hrl.runtime.checks import check_count


def check_samples(samples: int | None) -> None:
    """Refuse a number of samples that has no spread. None stands for no sampling."""
    if samples is not None:
        check_count("samples", samples, least=2)


def score_samples(
    test: Evaluation,
    humans: Sequence[Drive],
    drive: Callable[[Any], Sequence[Drive]],
    policy: Any,
    samples: int | None,
    seed: int,
) -> None:
    """Add the `SAMPLED_METRICS` to the rows and the metrics of `test`, unless `samples` is None.

    Args:
        test: the evaluation of `policy`.
        humans: the human of each of its rows.
        drive: runs a policy once for each of those rows, for at least 10 s.
        policy: a network draws its choices here, even if it took its likeliest ones in `test`.
            Any other policy is run as it is.
        samples: the number of episodes for each ego.
        seed: seeds a network's draws.
    """
    if samples is None:
        return
    if policy != "expert" and isinstance(policy := as_policy(policy), CanDraw):
        policy = policy.drawing(np.random.default_rng(seed))
    places = [[one.places for one in drive(policy)] for _ in range(samples)]
    for row, human, *own in zip(test.rows, humans, *places, strict=True):
        row |= compare_samples(own, human.places)
    test.metrics.update({name: mean_of(test.rows, name) for name in SAMPLED_METRICS})
