"""`Recording`: the tracks of one traffic recording, as immutable arrays.

Every data set, and the synthetic roundabout, is read into this type. Older pickles look for
`RoadMap` in this module, so it must stay importable from here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import PARKED_PATH_M, TICK_S
from hrl.driving.roads.road_map import RoadMap, freeze_arrays
from hrl.driving.roads.signals import Signals
from hrl.errors import InputError
from hrl.protocols import Array

ROW_COLUMNS = ("track_id", "frame", "x", "y", "heading", "speed", "length", "width")
_SIZES = ("length", "width")
_DRIFT_M = 5.0  # how far a tracker may let a standing vehicle wander
_DRIFT_MPS = 4.0  # and how fast, on average over a short track


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """The road users of one recording, with one row for each of them and each tick of 0.1 s.

    A track is the rows of one road user, in the order of time and without gaps. The tracks are
    stored one after another. `len(recording)` is their number. The arrays are read-only copies.

    Attributes:
        number: the recording's number, by which the data splits select it.
        track_ids: `(tracks,)` the id of each track, ascending.
        first_frame: `(tracks,)` the tick at which each track appears.
        offsets: `(tracks + 1,)` where each track's rows start, and then the number of rows.
        length: `(tracks,)` m.
        width: `(tracks,)` m.
        x: `(rows,)` m, of the road user's centre.
        y: `(rows,)` m, of the road user's centre.
        heading: `(rows,)` radians, anticlockwise from the x axis.
        speed: `(rows,)` m/s.
        road_map: the road, if it is known.
        location: the name of the place. `number` is unique within a location.
        is_vehicle: `(tracks,)` false for obstacles, such as pedestrians. `None` means all true.
        speed_is_derived: `(rows,)` true where the speed was worked out from the positions. `None`
            means all false.
        parked_egos: whether parked vehicles are egos too. They arrive without driving.
        whole_tracks: whether steering leaves out a vehicle that begins or ends beyond the map's
            edge. Otherwise it drives the part that is on the map.
        spans: `(tracks, 2)` the first row that an ego drives of each track, and the end of those
            rows. `None` means all of them. The steering envs set it.
        z: `(rows,)` m, the heights, if they are known.
        signals: what the lights of `road_map` show. With `None` they are all off.
        is_scenario: whether it is one of many short recordings, each with its own map. If that map
            has no lanes, or none under the tracks, steering passes over it.
        has_humans: false if the tracks only say where trips begin and end. Nothing is then learned
            from them, and no likeness to them is measured.
    """

    number: int
    track_ids: Array
    first_frame: Array
    offsets: Array
    length: Array
    width: Array
    x: Array
    y: Array
    heading: Array
    speed: Array
    road_map: RoadMap | None = None
    location: str = ""
    is_vehicle: Array | None = None
    speed_is_derived: Array | None = None
    parked_egos: bool = False
    whole_tracks: bool = False
    spans: Array | None = None
    z: Array | None = None
    signals: Signals | None = None
    is_scenario: bool = False
    has_humans: bool = True

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.track_ids)

    @property
    def vehicles(self) -> Array:
        """The indices of the tracks that are vehicles, parked or not."""
        return np.arange(len(self)) if self.is_vehicle is None else np.flatnonzero(self.is_vehicle)

    @property
    def egos(self) -> Array:
        """The indices of the tracks that a policy can drive: the vehicles that are not parked."""
        return self.vehicles if self.parked_egos else self.vehicles[self._moves[self.vehicles]]

    @cached_property
    def _moves(self) -> Array:
        """`(tracks,)` false for a track that stays within 0.5 m of its start.

        It is false too if the positions drift a little while the speeds add up to less than 0.5 m.
        Derived speeds only repeat that drift, so they count only where it would be too fast.
        """
        starts, places = self.offsets[:-1], self.x + 1j * self.y
        from_start = np.abs(places - places[starts].repeat(np.diff(self.offsets)))
        farthest = np.maximum.reduceat(from_start, starts)
        speed, ticks = self.speed, np.diff(self.offsets)
        if self.speed_is_derived is not None:
            may_drift = farthest < _DRIFT_MPS * TICK_S * ticks
            speed = np.where(self.speed_is_derived & may_drift.repeat(ticks), 0.0, speed)
        by_speed = np.add.reduceat(speed, starts) * TICK_S
        return farthest >= np.where(by_speed < PARKED_PATH_M, _DRIFT_M, PARKED_PATH_M)

    @property
    def ticks(self) -> int:
        """The number of ticks from the start of the first track to the end of the last."""
        return int((self.first_frame + np.diff(self.offsets)).max() - self.first_frame.min())

    def rows(self, track: int) -> slice:
        """Locate a track in `x`, `y`, `heading` and `speed`.

        Args:
            track: the track's index, from 0, and not its id.

        Returns:
            The slice of its rows.
        """
        return slice(self.offsets[track], self.offsets[track + 1])

    def driven(self, track: int) -> slice:
        """Like `rows`, but only those in which a policy can take the human's place.

        Args:
            track: the track's index.
        """
        return self.rows(track) if self.spans is None else slice(*self.spans[track].tolist())

    @classmethod
    def from_rows(
        cls,
        number: int,
        columns: Mapping[str, Array],
        road_map: RoadMap | None = None,
        location: str = "",
    ) -> Recording:
        """Build a recording from rows in any order. One frame is one tick.

        Args:
            number: the recording's number.
            columns: `(rows,)` arrays under the keys `track_id`, `frame`, `x`, `y`, `heading`,
                `speed`, `length`, `width` and optionally `z`, `is_vehicle` and `speed_is_derived`,
                in m, radians and m/s. A track's size and `is_vehicle` are those of its first frame.
            road_map: the road, if it is known.
            location: the name of the place.

        Raises:
            InputError: if a column is missing, there are no rows, a track repeats or skips a
                frame, or a value is not finite, a size not positive or a speed negative.
        """
        if missing := [name for name in ROW_COLUMNS if name not in columns]:
            raise InputError(f"the rows lack {', '.join(missing)}")
        order = np.lexsort((columns["frame"], columns["track_id"]))
        if not len(order):
            raise InputError("there are no rows")
        heights = ["z"] * ("z" in columns)
        rows = {name: np.asarray(columns[name])[order] for name in (*ROW_COLUMNS, *heights)}
        track_id, frame = rows["track_id"].astype(np.int64), rows["frame"].astype(np.int64)

        def refuse(wrong: Array, problem: str) -> None:
            if wrong.any():
                row = wrong.argmax()
                raise InputError(f"track {track_id[row]} {problem} frame {frame[row]}")

        same_track = np.diff(track_id) == 0
        refuse(same_track & (np.diff(frame) == 0), "has two rows for")
        refuse(same_track & (np.diff(frame) > 1), "has a gap after")
        for name, values in rows.items():
            refuse(~np.isfinite(values), f"has no finite {name} at")
        refuse((rows["length"] <= 0) | (rows["width"] <= 0), "has no positive size at")
        refuse(rows["speed"] < 0, "has a negative speed at")
        starts = np.flatnonzero(np.concatenate([[True], ~same_track]))
        is_vehicle, derived = columns.get("is_vehicle"), columns.get("speed_is_derived")
        own: dict[str, Any] = {name: rows[name][starts].astype(float) for name in _SIZES}
        own |= {name: rows[name].astype(float) for name in ("x", "y", "heading", "speed", *heights)}
        return cls(
            is_vehicle=None if is_vehicle is None else np.asarray(is_vehicle, bool)[order[starts]],
            speed_is_derived=None if derived is None else np.asarray(derived, bool)[order],
            number=number,
            track_ids=track_id[starts],
            first_frame=frame[starts],
            offsets=np.append(starts, len(order)),
            road_map=road_map,
            location=location,
            **own,
        )


def egos_of(recordings: Sequence[Recording]) -> list[tuple[Recording, int]]:
    """List the recording and the track index of every ego. Egos are numbered in this order."""
    return [(one, track) for one in recordings for track in one.egos.tolist()]
