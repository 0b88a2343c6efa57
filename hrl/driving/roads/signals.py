"""`Signals`: what the traffic lights of a map show, tick by tick."""

from dataclasses import dataclass

import numpy as np

from hrl.driving.roads.road_map import freeze_arrays
from hrl.protocols import Array

OFF, GREEN, AMBER, RED, FLASHING_RED = range(5)  # the last counts as a stop sign
STATE_NAMES = ("off", "green", "amber", "red", "flashing_red")


@dataclass(frozen=True, eq=False)
class Signals:
    """The states of a map's lights during one recording.

    Attributes:
        states: `(ticks, lights)` uint8: 0 off or unknown, 1 green, 2 amber, 3 red, 4 flashing red.
        first_frame: the recording's tick to which the first row belongs.
        repeats: whether the rows are a cycle. Otherwise the lights are off before and after them.
    """

    states: Array
    first_frame: int = 0
    repeats: bool = False

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def at(self, frames: Array | int, lights: Array | int) -> Array:
        """Look up some states.

        Args:
            frames: ticks of the recording.
            lights: indices into the map's `lights`, which are broadcast against `frames`.
        """
        rows, count = np.asarray(frames) - self.first_frame, len(self.states)
        is_known = self.repeats | ((rows >= 0) & (rows < count))
        return np.where(is_known, self.states[rows % count, lights], OFF)
