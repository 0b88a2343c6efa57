"""The road behind a driving picture: chosen for each location, and drawn with Matplotlib."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from hrl.driving.recordings import Recording
from hrl.driving.rendering import COLOURS, Scenery

MAP: dict[str, Any] = {
    "xlabel": "x, m",
    "ylabel": "y, m",
    "wide": True,
    "height": 5.4,
}  # for `chart`


def scenery_by_location(egos: Iterable[tuple[Recording, int]]) -> dict[str, Scenery]:
    """The scenery of each of the egos' locations, from its recording with the most vehicles."""
    recordings = {recording for recording, _ in egos}
    ordered = sorted(recordings, key=lambda one: (one.location, len(one), one.number))
    busiest = {one.location: one for one in ordered}  # the last one of a location stays
    return {location: Scenery.of(recording) for location, recording in busiest.items()}


def draw_scenery(axes: Axes, scenery: Scenery) -> None:
    """Draw the road below everything else, and fit the axes to it."""
    road = COLOURS["road"]
    axes.add_collection(PolyCollection(scenery.surfaces, color=road, lw=0.3, rasterized=True))
    axes.add_collection(LineCollection(scenery.trails, color=road, lw=6, rasterized=True))
    axes.add_collection(LineCollection(scenery.lines, color=COLOURS["line"], lw=0.5))
    for collection in axes.collections:
        collection.set_zorder(0)
    axes.set(xlim=scenery.bounds[:, 0], ylim=scenery.bounds[:, 1], aspect="equal")
    axes.grid(False)
