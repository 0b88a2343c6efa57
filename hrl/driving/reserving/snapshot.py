"""`ReservedSnapshot`: what a vehicle of `Traffic` knows."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.reserving.records import Ledger
from hrl.protocols import Array


@dataclass(frozen=True)
class ReservedSnapshot(SteeringSnapshot):
    """A `SteeringSnapshot` with the reservations of its scenes.

    Args:
        ledger: the reservations. A `TrafficPlanner` writes each new one into it.
        holder: `(rows,)` each ego's place in the ledger.
    """

    ledger: Ledger
    holder: Array

    _BY_ROW: ClassVar = (*SteeringSnapshot._BY_ROW, "holder")

    @property
    def clock(self) -> Array:
        """The present tick on the clock of the reservations, `(rows,)`."""
        return self.ledger.frames[self.holder // self.ledger.seats]

    def copied(self) -> dict[str, Any]:
        """The `ledger` and `holder` of a snapshot of one ego, with only its scene in them."""
        ledger, (scene, holder) = self.ledger, (self.holder[0] // self.ledger.seats, self.holder[0])
        listed = ledger.holders[scene, : ledger.counts[scene]]
        held = ledger.held[[holder, *listed[listed != holder]]]
        own = held, np.arange(len(held))[None], np.array([len(held)]), ledger.frames[[scene]]
        return {"ledger": Ledger(*own, len(held), ledger.apart), "holder": np.zeros(1, np.int64)}

    def reservation(self, row: int = 0) -> Array:
        """Where an ego will be, unless it reserves anew.

        Args:
            row: the ego to ask about.

        Returns:
            `(ticks + 1, 4)` x and y in m, and the cosine and sine of the heading, from now on. In
            the last of these it stands for ever.
        """
        held = self.ledger.held[self.holder[row]]
        elapsed = min(self.clock[row] - held["start"], held["ticks"])
        return np.array(held["path"][elapsed : held["ticks"] + 1, :4])
