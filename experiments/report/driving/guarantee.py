"""The report's section on a guarantee: what explains the collisions, and how the humans fare."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.report.page import Section, Table
from experiments.tasks import DrivingTask
from hrl.driving.safety.assumptions import Guarantee
from hrl.driving.safety.monitor import Monitor
from hrl.driving.safety.order import ASSUMPTIONS
from hrl.driving.scoring.explanations import UNEXPLAINED
from hrl.protocols import Array
from planners import VelocityPlanner
from planners.driving.shields.guarantee import unverified

BREACHES = {  # what a vehicle has done that breaks each assumption
    "start": "was too close at the start",
    "entry": "appeared too close",
    "path": "left its path",
    "braking": "braked too hard",
    "acceleration": "sped up too hard",
    "following": "followed too closely",
    "giving_way": "did not give way",
}
_EGOS_AT_A_TIME = 512
_TICKS_PER_CHOICE = 5


class HumanConduct(NamedTuple):
    """How the recorded humans drive, with each as the ego in turn.

    Attributes:
        encounters: `(egos,)` how many others shared a conflict zone with each.
        breaches: `(egos, assumptions)` how many of those broke each assumption.
        masked: `(choices, 2)` whether the guarantee masks a human's choice, and the whole planner.
    """

    encounters: Array
    breaches: Array
    masked: Array


def human_conduct(task: DrivingTask, planner: VelocityPlanner) -> HumanConduct:
    """Replay the test recordings. A human's choice is its label, taken every half second."""
    guarantee = planner.guarantee or Guarantee()
    egos, parts = range(len(task.egos("test"))), []
    for first in egos[::_EGOS_AT_A_TIME]:
        episodes, ticks = task.replay_humans(egos[first : first + _EGOS_AT_A_TIME])
        labels = [planner.label(one.trajectory)[0] for one in episodes]
        lengths, monitor, masked = (
            np.array(list(map(len, labels))),
            Monitor(guarantee, len(labels)),
            [],
        )
        for tick, (snapshot, rows) in enumerate(ticks):
            monitor.watch(snapshot, rows)
            if tick % _TICKS_PER_CHOICE == 0 and len(going := np.flatnonzero(lengths[rows] > tick)):
                seen = snapshot.take(going)
                chosen = np.arange(len(going)), [labels[row][tick] for row in rows[going]]
                culprits, _ = unverified(guarantee, seen, planner._target_plans(seen))
                masked.append(np.c_[culprits[chosen] >= 0, ~planner.feasible(seen)[chosen]])
        parts.append((monitor.encounters, monitor.breaches, np.concatenate(masked)))
    return HumanConduct(*map(np.concatenate, zip(*parts, strict=True)))


def guarantee_section(
    title: str, rows: Sequence[Mapping[str, Any]], humans: HumanConduct
) -> Section:
    """`rows` are those of `episodes.csv`."""
    explained = Counter(row["broken_assumption"] for row in rows)
    lines: list[tuple[Any, ...]] = [
        (name, BREACHES[name], explained[name], int(counts.sum()), float(np.mean(counts > 0)))
        for name, counts in zip(ASSUMPTIONS, humans.breaches.T, strict=True)
    ]
    lines.append((UNEXPLAINED, "is not shown to be at fault", explained[UNEXPLAINED], "", ""))
    header = ("assumption", "the other vehicle", "this policy's collisions")
    header_of_humans = ("the humans' encounters", "share of the humans' episodes")
    masked = zip(
        ("the guarantee", "the whole planner"), humans.masked.mean(axis=0).tolist(), strict=True
    )
    text = (
        "The guarantee promises no collision with those who keep its assumptions. Recorded traffic "
        "does not keep them, so judge this policy by its collision rate. A collision is put down "
        "to an assumption if the other vehicle broke it in that conflict zone, the ego kept its "
        "own rule there, and the policy did not drive the other too. None being unexplained says "
        "only that, and not that a careful driver would have crashed. The last two columns say "
        "how often the recorded humans break each assumption towards one another, in "
        f"{humans.encounters.sum():,} encounters: pairs that shared a conflict zone. The second "
        f"table is about {len(humans.masked):,} of their choices, one every half second."
    )
    tables = [
        Table((*header, *header_of_humans), lines, text_columns=2),
        Table(("masked by", "share of the humans' choices"), list(masked)),
    ]
    return Section(title, text, tables=tables)


def breach_of(row: Mapping[str, Any]) -> dict[str, Any] | None:
    """For the player: the `tick` from which to show the `text` that explains a collision."""
    if (assumption := row.get("broken_assumption")) is None:
        return None
    tick, text = row["broken_at_tick"], "No broken assumption excuses this collision."
    if assumption != UNEXPLAINED:
        text = f"At tick {tick}, vehicle {row['broken_by']} {BREACHES[assumption]} ({assumption})."
    return {"tick": tick, "text": text, "vehicle": row["broken_by"]}
