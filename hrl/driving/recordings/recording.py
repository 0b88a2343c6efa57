"""The one immutable type that every source of traffic is read into."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array

ROW_COLUMNS = ("track_id", "frame", "x", "y", "heading", "speed", "length", "width")


def _freeze(owner: Recording | RoadMap) -> None:
    for field in fields(owner):
        value = getattr(owner, field.name)
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
            object.__setattr__(owner, field.name, value)


@dataclass(frozen=True, eq=False)
class RoadMap:
    """The lines of a road, in the coordinates of its recordings.

    Attributes:
        points: (points, 2) m, line after line.
        offsets: (lines + 1,) where each line starts in `points`.
        kinds: (lines,) Lanelet2's type of each line, such as `curbstone` or `stop_line`.
        lanelets: (lanelets, 2) the lines that are each lanelet's left and right border. A
            border that the map splits into several lines is one more line, after the others.
        utm_zone: of a georeferenced map, negative in the southern hemisphere.
        utm_origin: the easting and northing in m from which such a map's `points` count.
    """

    points: Array
    offsets: Array
    kinds: Array
    lanelets: Array
    utm_zone: int | None = None
    utm_origin: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        _freeze(self)

    @classmethod
    def from_lines(
        cls, lines: list[Array], kinds: list[str], lanelets: list[tuple[int, int]]
    ) -> RoadMap:
        offsets = np.cumsum([0, *map(len, lines)])
        borders = np.array(lanelets, np.int64).reshape(-1, 2)
        return cls(np.concatenate(lines), offsets, np.array(kinds), borders)

    def line(self, index: int) -> Array:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def outline(self, lanelet: int) -> Array:
        """A lanelet as a polygon, `(corners, 2)`, whichever way its borders run."""
        left, right = (self.line(index) for index in self.lanelets[lanelet])
        ends = left[[0, -1]]
        parallel = np.linalg.norm(ends - right[[0, -1]], axis=1).sum()
        opposed = np.linalg.norm(ends - right[[-1, 0]], axis=1).sum()
        return np.concatenate([left, right[::-1] if parallel <= opposed else right])


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """The vehicles that one recording saw, a row a vehicle and tick, track after track.

    Attributes:
        number: by which splits choose it.
        track_ids: (tracks,) ascending.
        first_frame: (tracks,) the tick at which each appears.
        offsets: (tracks + 1,) where each track's rows start.
        length, width: (tracks,) m.
        x, y: (rows,) m, of the vehicle's centre.
        heading: (rows,) radians, anticlockwise from the x axis.
        speed: (rows,) m/s.
        road_map: the road, where it is known.
        location: the name of the place, within which `number` is unique.
        is_vehicle: (tracks,) false for obstacles, such as pedestrians. `None` is all true.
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

    def __post_init__(self) -> None:
        _freeze(self)

    def __len__(self) -> int:
        return len(self.track_ids)

    @property
    def egos(self) -> Array:
        """The positions of the tracks that can be driven."""
        return np.arange(len(self)) if self.is_vehicle is None else np.flatnonzero(self.is_vehicle)

    @property
    def ticks(self) -> int:
        """From the first track's start to the last one's end."""
        return int((self.first_frame + np.diff(self.offsets)).max() - self.first_frame.min())

    def rows(self, track: int) -> slice:
        """The rows of the track at this position."""
        return slice(self.offsets[track], self.offsets[track + 1])

    @classmethod
    def from_rows(
        cls,
        number: int,
        columns: Mapping[str, Array],
        road_map: RoadMap | None = None,
        location: str = "",
    ) -> Recording:
        """Build a recording from rows in any order, one frame being one tick.

        `columns` holds `track_id, frame, x, y, heading, speed, length, width`, and may hold
        `is_vehicle`.
        """
        if missing := [name for name in ROW_COLUMNS if name not in columns]:
            raise InputError(f"the rows lack {', '.join(missing)}")
        order = np.lexsort((columns["frame"], columns["track_id"]))
        if not len(order):
            raise InputError("there are no rows")
        rows = {name: np.asarray(columns[name])[order] for name in ROW_COLUMNS}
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
        kinds = columns.get("is_vehicle")
        return cls(
            is_vehicle=None if kinds is None else np.asarray(kinds, bool)[order[starts]],
            number=number,
            track_ids=track_id[starts],
            first_frame=frame[starts],
            offsets=np.append(starts, len(order)),
            road_map=road_map,
            location=location,
            **{name: rows[name][starts].astype(float) for name in ("length", "width")},
            **{name: rows[name].astype(float) for name in ("x", "y", "heading", "speed")},
        )


def egos_of(recordings: Sequence[Recording]) -> list[tuple[Recording, int]]:
    """The recording and the track of every vehicle. Egos are numbered in this order."""
    return [(one, track) for one in recordings for track in one.egos.tolist()]
