"""`SharedSimulator`, a simulator whose scenes have any number of controlled vehicles."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hrl.driving.recordings import Recording
from hrl.driving.simulator.simulator import Simulator
from hrl.driving.simulator.stepping import advance_scenes, enter_due
from hrl.protocols import Array

_ENDLESS_TICKS = 2**60


class SharedSimulator(Simulator):
    """Scenes with many controlled vehicles, each of which waits until there is room to enter.

    A scene begins with `open`, and runs until its last controlled vehicle is dismissed.

    Attributes:
        due_frames: `(scenes, tracks)` the frame from which each controlled vehicle may enter, and
            −1 for the other tracks.
        entry_frames: `(scenes, tracks)` the frame at which it did enter, or −1.
        unfinished: `(scenes,)` how many controlled vehicles are on the road or still to come.
    """

    _STATE: ClassVar[dict[str, str]] = {
        **Simulator._STATE,
        "replayed": "_replayed",
        "due_frames": "due_frames",
        "entry_frames": "entry_frames",
        "unfinished": "unfinished",
        "driven": "_controlled_spans",
    }

    def __init__(self, recordings: Sequence[Recording], scenes: int, *, traffic: str) -> None:
        super().__init__(recordings, scenes, traffic=traffic, max_ticks=_ENDLESS_TICKS)
        self._replayed = np.zeros((scenes, len(self.replay.tracks)), bool)
        self.due_frames, self.entry_frames = np.full((2, *self._replayed.shape), -1)
        self.unfinished = np.zeros(scenes, np.int64)
        self._controlled_spans = np.zeros((scenes, 2), np.int64)  # see `enter_due`

    def _most_vehicles(self, recordings: Sequence[Recording]) -> int:
        return max(map(len, recordings))

    def _replayed_tracks(self) -> Array:
        return self._replayed

    def _scene_bytes(self, slots: int) -> int:
        return super()._scene_bytes(slots) + 17 * len(self.replay.tracks)  # the tables by track

    def open(self, scene: int, tracks: Array, controlled: Array, delay_ticks: Array) -> None:
        """Begin an empty scene, one tick before the first of `tracks` appears.

        Args:
            scene: the scene to begin.
            tracks: the only tracks that will appear in it, all of one recording.
            controlled: those of them that are driven from outside.
            delay_ticks: how long after its recorded entry each of `controlled` is due.
        """
        first_frames = self.replay.tracks["first_frame"]
        self._replayed[scene], self.due_frames[scene], self.entry_frames[scene] = False, -1, -1
        others = np.setdiff1d(tracks, controlled)
        self._replayed[scene, others] = ~np.isin(self._towing[others], controlled)
        self.due_frames[scene, controlled] = first_frames[controlled] + delay_ticks
        self._controlled_spans[scene] = controlled.min(), controlled.max() + 1
        self.frames[scene], self.unfinished[scene] = first_frames[tracks].min() - 1, len(controlled)
        self._end_frames[scene] = self.replay.tracks["end_frame"][tracks[0]]
        self.counts[scene] = self.ticks[scene] = 0

    def advance(self, scenes: Array) -> None:
        super().advance(scenes)
        schedule = self.due_frames, self.entry_frames, self._controlled_spans
        enter_due(self.replay, self.state, scenes, *schedule)

    def skip_idle_ticks(self, scenes: Array) -> None:
        """If no controlled vehicle drives in any of these scenes, go to the tick before one is due.

        All scenes move by as many ticks, so that their events keep their order.
        """
        waiting = (self.due_frames[scenes] >= 0) & (self.entry_frames[scenes] < 0)
        if waiting.any() and waiting.sum() == self.unfinished[scenes].sum():
            ticks = (self.due_frames[scenes] - self.frames[scenes, None])[waiting].min() - 1
            advance_scenes(self.replay, self.state, scenes, ticks, self.index)

    def dismiss(self, scenes: Array, slots: Array, hits: Array) -> None:
        """Let these controlled vehicles leave with the next tick, with the slots that they hit."""
        self.vehicles["leaving"][scenes, slots] = True
        self.vehicles["leaving"][scenes[hits >= 0], hits[hits >= 0]] = True
        np.subtract.at(self.unfinished, scenes, 1)

    def _record_frames(self, scenes: Array, slots: Array) -> Array:
        tracks = self.vehicles["track"][scenes, slots]
        driven_ticks = self.frames[scenes] - self.entry_frames[scenes, tracks]
        return self.replay.tracks["first_frame"][tracks] + driven_ticks
