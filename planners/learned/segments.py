"""Cutting an episode into options, and comparing such cuts with known ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from hrl.protocols import Array, LabellingPlanner
from hrl.runtime.arrays import decision_ticks
from hrl.spaces import option_numbers
from hrl.transitions import Trajectory


class Segments(NamedTuple):
    """An episode as a chain of options.

    Attributes:
        start: `(options,)` the tick at which each begins. The first is 0.
        option: `(options,)` its number.
        ticks: `(options,)` how long it lasts.
    """

    start: Array
    option: Array
    ticks: Array


def segment(planner: LabellingPlanner, trajectory: Trajectory) -> Segments:
    """Cut an episode into the planner's options. Each begins where the one before has ended.

    Args:
        planner: the options.
        trajectory: an episode of low-level observations and actions.
    """
    options, durations = planner.label(trajectory)
    starts = decision_ticks(durations)
    return Segments(starts, option_numbers(options)[starts], durations[starts])


def boundary_f1(found: Sequence[Array], known: Sequence[Array], tolerance: int = 1) -> float | None:
    """The F1 score of the ticks at which options begin, pooled over some episodes.

    A boundary is matched at most once. An episode's first tick is no boundary.

    Args:
        found: for each episode, the ticks at which the options to be judged begin, in rising order.
        known: the same for the true skills.
        tolerance: by how many ticks two boundaries may differ and still match.

    Returns:
        Twice the matches, divided by the number of boundaries on both sides. None if there is none.
    """
    matches = boundaries = 0
    for sides in zip(found, known, strict=True):
        ours, theirs = ([tick for tick in side if tick > 0] for side in sides)
        boundaries += len(ours) + len(theirs)
        while ours and theirs:  # on a line, matching greedily from one end finds the most
            if abs(ours[-1] - theirs[-1]) <= tolerance:
                matches, ours, theirs = matches + 1, ours[:-1], theirs[:-1]
            else:
                (ours if ours[-1] > theirs[-1] else theirs).pop()
    return 2 * matches / boundaries if boundaries else None


def matched_share(found: Sequence[Segments], known: Sequence[Segments]) -> float:
    """The share of the ticks at which an option runs together with the skill that it stands for.

    Options and skills are paired one to one, so as to make that share as large as it can be.
    """
    ours, theirs = (
        np.concatenate([one.option.repeat(one.ticks) for one in side]) for side in (found, known)
    )
    ticks = np.zeros((ours.max() + 1, theirs.max() + 1))
    np.add.at(ticks, (ours, theirs), 1)
    return float(ticks[linear_sum_assignment(ticks, maximize=True)].sum() / len(ours))
