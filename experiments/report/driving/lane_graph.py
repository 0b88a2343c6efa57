"""`lane_graph_section`: a map's lanes, links and rules, with the tracks that have no route."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from experiments.report.charts import ALARM, EXPERT, PALETTE, POLICY, chart
from experiments.report.driving.scenery import MAP, draw_scenery
from experiments.report.page import Picture, Section, Table
from hrl.driving.envs.journeys import NO_ROUTE, count_journeys, journeys_of, road_under
from hrl.driving.recordings import Recording
from hrl.driving.rendering import Scenery
from hrl.driving.roads.lane_graph import LaneGraph, segments_of
from hrl.protocols import Array

_MOST_TRACKS = 50


def lane_graph_section(title: str, recordings: Sequence[Recording]) -> Section:
    """The section on one location, whose `recordings` share a map."""
    graph, pictures = road_under(recordings[0]).graph, list[Picture]()
    lost = [
        np.column_stack([one.x[one.rows(journey.track)], one.y[one.rows(journey.track)]])
        for one in recordings
        for journey in journeys_of(one)
        if NO_ROUTE in journey.faults
    ][:_MOST_TRACKS]
    corners = np.vstack([np.reshape(graph.road.bounds, (2, 2)), *lost])
    bounds = np.array([corners.min(axis=0) - 3, corners.max(axis=0) + 3])
    caption = f"Each arrow is a lanelet. At most {_MOST_TRACKS} tracks are shown."
    style: dict[str, Any] = MAP | {"height": 7.0}
    with chart(pictures, "The lane graph", caption=caption, **style) as axes:
        draw_scenery(axes, Scenery.of(recordings[0])._replace(lines=[], bounds=bounds))
        _draw_lines(axes, list(segments_of(graph.road.boundary)), "road's edge", "black", 0.7)
        _draw_graph(axes, graph)
        _draw_lines(axes, lost, "track with no route", EXPERT, 0.8)
    limits = sorted({round(one.rules.speed_limit_mps, 1) for one in graph.lanelets})
    facts = count_journeys(recordings) | {"lanelets for cars": len(graph)}
    rows = [*facts.items(), ("speed limits, m/s", ", ".join(map(str, limits)))]
    table = Table(("", ""), [(name.replace("_", " "), value) for name, value in rows])
    return Section(title, tables=[table], pictures=pictures)


def _draw_graph(axes: Axes, graph: LaneGraph) -> None:
    lanelets, centres = graph.lanelets, [one.centre for one in graph.lanelets]
    owed = {other for others in graph.yields_to for other in others}
    yielding = [one.centre for one in lanelets if one.rules.yields_to or one.rules.must_stop]
    _draw_lines(axes, centres, "centre line", POLICY, 0.7)
    _draw_lines(axes, yielding, "must yield or stop", ALARM, 1.3)
    _draw_lines(axes, [centres[n] for n in owed], "has the right of way", PALETTE[4], 1.3)
    stop_lines = [one.stop_line for one in lanelets if one.stop_line is not None]
    _draw_lines(axes, stop_lines, "stop or yield line", "black", 2.5)
    middles = graph.centres.at(np.arange(len(graph)), graph.lengths / 2)
    ahead = graph.directions(np.arange(len(graph)), graph.lengths / 2)
    arrow = {"angles": "xy", "width": 0.002, "headwidth": 5, "scale": 70, "pivot": "middle"}
    axes.quiver(*middles.T, *ahead.T, color=POLICY, **arrow)  # type: ignore[arg-type]
    changing, side = np.nonzero(graph.may_change)
    links = [
        middles[[one, graph.neighbours[one, s]]] for one, s in zip(changing, side, strict=True)
    ]
    _draw_lines(axes, links, "may change lanes", PALETTE[2], 1.8)


def _draw_lines(axes: Axes, lines: list[Array], label: str, colour: str, width: float) -> None:
    if lines:
        axes.add_collection(LineCollection(lines, color=colour, lw=width, label=label))
