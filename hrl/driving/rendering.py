"""`Renderer`, which draws a traffic scene from above with Pillow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from hrl.driving.kinematics.motion import vehicles_overlap
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.recordings import Recording
from hrl.protocols import Array

COLOURS = {
    "ground": "#f4f5f0",
    "road": "#d9dcdf",
    "line": "#8d949b",
    "other": "#66707a",
    "ego": "#1768c4",
    "human": "#e08a00",
    "alarm": "#d1362f",
}
LIGHT_COLOURS = (None, "#1fa84f", "#f5b800", "#e0201b", "#e0201b")  # by a light's state
TRAIL_WIDTH_M = 3.0

_MARGIN_M = 6.0
_MOST_TRAILS = 200
_SIZE = np.array([640, 480])
_OVERSAMPLING = 2  # Pillow does not smooth the edges of shapes


class Scenery(NamedTuple):
    """The background of a recording. Each line or polygon is `(points, 2)`, in m.

    Attributes:
        surfaces: the outlines of a map's lanelets, and of its other road.
        lines: a map's visible lines.
        trails: without a map, where vehicles drove. They are drawn as wide as a lane.
        bounds: `(2, 2)` the lowest and the highest corner of the traffic.
    """

    surfaces: list[Array]
    lines: list[Array]
    trails: list[Array]
    bounds: Array

    @classmethod
    def of(cls, recording: Recording) -> "Scenery":
        points, road = np.column_stack([recording.x, recording.y]), recording.road_map
        bounds = np.array([points.min(axis=0) - _MARGIN_M, points.max(axis=0) + _MARGIN_M])
        if road is None:
            tracks = (points[recording.rows(i)] for i in range(min(len(recording), _MOST_TRAILS)))
            return cls([], [], [np.vstack([one[::5], one[-1]]) for one in tracks], bounds)
        lines = [road.line(index) for index, kind in enumerate(road.kinds) if kind != "virtual"]
        surfaces = [road.line(index) for index in (() if road.areas is None else road.areas)]
        return cls([*surfaces, *map(road.outline, range(len(road.lanelets)))], lines, [], bounds)


class Box(NamedTuple):
    """A vehicle's rectangle: its centre and size in m, and its heading in radians."""

    x: float
    y: float
    heading: float
    length: float
    width: float

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Box":
        """The box of a record of dtype `VEHICLE`."""
        x, y, length, width = (float(vehicle[name]) for name in ("x", "y", "length", "width"))
        return cls(x, y, math.atan2(vehicle["sin"], vehicle["cos"]), length, width)

    @classmethod
    def recorded(cls, recording: Recording, track: int, tick: int) -> "Box | None":
        """The box of a recorded track `tick` ticks after it entered, or None once it is gone."""
        if (row := (rows := recording.driven(track)).start + tick) >= rows.stop:
            return None
        pose = (float(column[row]) for column in (recording.x, recording.y, recording.heading))
        return cls._make([*pose, float(recording.length[track]), float(recording.width[track])])

    def corners(self) -> Array:
        """The `(5, 2)` corners of a rectangle with a blunt nose, which shows its heading."""
        along, across = np.array([[-1, 0.75, 1, 0.75, -1], [1, 1, 0, -1, -1]])
        offsets = (along * self.length + 1j * across * self.width) / 2
        points = complex(self.x, self.y) + offsets * np.exp(1j * self.heading)
        return np.column_stack([points.real, points.imag])


class Renderer:
    """Draws frames of `(480, 640, 3)` uint8, with the whole scenery in view."""

    def __init__(self, scenery: Scenery) -> None:
        self._size, (low, high) = _SIZE * _OVERSAMPLING, scenery.bounds
        self._centre, self._scale = (low + high) / 2, (self._size / (high - low)).min()
        width, height = self._size.tolist()
        self._background = Image.new("RGB", (width, height), COLOURS["ground"])
        pen, lane = ImageDraw.Draw(self._background), round(TRAIL_WIDTH_M * self._scale)
        for surface in scenery.surfaces:
            pen.polygon(self._pixels(surface), COLOURS["road"])
        for trail in scenery.trails:
            pen.line(self._pixels(trail), COLOURS["road"], lane, "curve")
        for line in scenery.lines:
            pen.line(self._pixels(line), COLOURS["line"], _OVERSAMPLING)

    def scene(self, recording: Recording, present: Array, tick: int, frame: int) -> Array:
        """Draw the vehicles `present`. The first is the ego, `tick` ticks into its episode.

        The traffic lights are those of the recording's tick `frame`.
        """
        track = int(np.searchsorted(recording.track_ids, present["track_id"][0]))
        crashed = any(vehicles_overlap(present[0], other) for other in present[1:])
        ego, *others = map(Box.of, present)
        lights, road, signals = [], recording.road_map, recording.signals
        if road is not None and signals is not None:
            lights = [
                (road.line(one.line), signals.at(frame, n)) for n, one in enumerate(road.lights)
            ]
        return self(ego, others, Box.recorded(recording, track, tick), crashed, lights)

    def __call__(
        self,
        ego: Box,
        others: list[Box],
        human: Box | None,
        crashed: bool,
        lights: Sequence[tuple[Array, Array]] = (),
    ) -> Array:
        """Draw these boxes, and the lines of some lights in the colours of their states.

        `human` is where the ego's recorded driver was, shown as an outline.
        """
        image = self._background.copy()
        pen = ImageDraw.Draw(image)
        for line, state in lights:
            if colour := LIGHT_COLOURS[state]:
                pen.line(self._pixels(line), colour, 3 * _OVERSAMPLING)
        for other in others:
            pen.polygon(self._pixels(other.corners()), COLOURS["other"])
        pen.polygon(self._pixels(ego.corners()), COLOURS["alarm" if crashed else "ego"])
        if human is not None:
            outline = human.corners()[[0, 1, 2, 3, 4, 0, 1]]
            pen.line(self._pixels(outline), COLOURS["human"], 2 * _OVERSAMPLING, "curve")
        return np.array(image.reduce(_OVERSAMPLING))

    def _pixels(self, points: Array) -> list[float]:
        return ((points - self._centre) * self._scale * (1, -1) + self._size / 2).ravel().tolist()
