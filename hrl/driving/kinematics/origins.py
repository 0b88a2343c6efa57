"""`Origins`: which recording each scene of a snapshot shows, and at which of its frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hrl.protocols import Array

# Of a track's recording. `shift` is what the recording's own clock is ahead of the simulator's.
SOURCE = np.dtype([("location", object), ("recording", "i8"), ("shift", "i8")])


class Origins(NamedTuple):
    """It is only looked into on demand, so that it costs a snapshot next to nothing.

    Attributes:
        tracks: `(scenes,)` any track of each scene's recording.
        clocks: `(scenes,)` each scene's time on the simulator's clock.
        sources: `(tracks,)` records of dtype `SOURCE`.
    """

    tracks: Array
    clocks: Array
    sources: Array

    def take(self, scenes: Array) -> "Origins":
        """A copy of those of some scenes."""
        return Origins(self.tracks[scenes], self.clocks[scenes], self.sources)

    @staticmethod
    def joined(parts: Sequence["Origins | None"]) -> "Origins | None":
        """Those of several snapshots' scenes in a row, if all are known."""
        if len(known := [part for part in parts if part is not None]) < len(parts):
            return None
        sources = np.concatenate([part.sources[part.tracks] for part in known])
        return Origins(np.arange(len(sources)), np.concatenate([p.clocks for p in known]), sources)
