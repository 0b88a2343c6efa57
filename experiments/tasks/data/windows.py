"""`Windows`: the recordings of a split, of whose scenarios only some are in memory at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from experiments.tasks.data.locations import Source
from hrl.driving.recordings import Recording


class Windows:
    """A split, divided into windows. Without scenarios it is a single one.

    Args:
        sources: its recordings.
        lane_km: how much lane the scenarios of a window may have. It holds at least one.
        seed: shuffles the scenarios, and every window then holds all other recordings too. With
            None, each recording is in one window, in the order given.
    """

    def __init__(self, sources: Sequence[Source], lane_km: float, seed: int | None) -> None:
        order, self._always = list(range(len(sources))), list[int]()
        if seed is not None:
            self._always = [n for n in order if not sources[n].lane_km]
            order = [n for n in order if sources[n].lane_km]
            np.random.default_rng(seed).shuffle(order)
        self._sources, self._windows, held_km = sources, [list[int]()], 0.0
        for index in order:
            if held_km and held_km + sources[index].lane_km > lane_km:
                self._windows.append([])
                held_km = 0.0
            self._windows[-1].append(index)
            held_km += sources[index].lane_km
        self.scenarios = sum(bool(one.lane_km) for one in sources)
        self._number, self._held = 0, list[Recording]()

    def __len__(self) -> int:
        return len(self._windows)

    @property
    def held(self) -> list[Recording]:
        """The recordings of the window that is in memory. At first that is window 0."""
        self._held = self._held or self._load(self._number)
        return self._held

    def turn_to(self, number: int) -> bool:
        """Hold another window, and return whether it is one. After the last comes the first."""
        if is_other := number % len(self) != self._number:
            self._number, self._held = number % len(self), []
        return is_other

    def others(self) -> Iterator[list[Recording]]:
        """Load each window but the one that is held."""
        return (self._load(number) for number in range(len(self)) if number != self._number)

    def scenarios_in(self, windows: int) -> int:
        """How many scenarios the first so many windows have."""
        return sum(bool(self._sources[n].lane_km) for own in self._windows[:windows] for n in own)

    def _load(self, number: int) -> list[Recording]:
        return [self._sources[n].load() for n in sorted(self._always + self._windows[number])]
