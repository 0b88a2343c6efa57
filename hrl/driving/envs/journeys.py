"""`journeys_of`: the start and goal of each recorded vehicle, and which the steering env drives."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hrl.driving.navigation.edges import OFF_ROAD_M
from hrl.driving.navigation.routes import Goal, find_route
from hrl.driving.navigation.tables import Road, road_of
from hrl.driving.recordings import Recording
from hrl.errors import InputError

_LEAST_JOURNEY_M = 5.0
_LEAST_SHARE_ON_ROAD = 0.5
NO_ROUTE, LEAVES_ROAD, TOO_SHORT = "have no legal route", "leave the road", "start near their goal"


class Journey(NamedTuple):
    """A vehicle's track index, the lanelet that it starts in, and its goal.

    Attributes:
        faults: the reasons for which it is not driven, if any.
    """

    track: int
    start: int
    goal: Goal
    faults: tuple[str, ...]


_KNOWN: WeakKeyDictionary[Recording, list[Journey]] = WeakKeyDictionary()


def road_under(recording: Recording) -> Road:
    """The `Road` of a recording, or an `InputError` if it has no map."""
    if recording.road_map is None:
        raise InputError(
            f"steering needs a Lanelet2 map, and {_name(recording)} has none; name one with "
            "data.map, or in Python give it to read_tracks"
        )
    road = road_of(recording.road_map)
    try:
        _ = road.graph
    except InputError as error:
        raise InputError(f"cannot steer in {_name(recording)}: {error}") from None
    return road


def journeys_of(recording: Recording) -> list[Journey]:
    """The journey of every vehicle of a recording, also of those that are left out."""
    if recording not in _KNOWN:
        _KNOWN[recording] = _find_journeys(recording)
    return _KNOWN[recording]


def steered_egos(recordings: Sequence[Recording]) -> list[tuple[Recording, int]]:
    """The recording and track index of each vehicle that is driven, in the order of the egos."""
    return [(one, j.track) for one in recordings for j in journeys_of(one) if not j.faults]


def count_journeys(recordings: Sequence[Recording]) -> dict[str, int]:
    """How many vehicles have a legal route, and how many the steering env drives and leaves out."""
    faults = [journey.faults for one in recordings for journey in journeys_of(one)]
    return {
        "vehicles_with_route": sum(NO_ROUTE not in own for own in faults),
        "vehicles_leaving_road": sum(LEAVES_ROAD in own for own in faults),
        "steering_egos": sum(not own for own in faults),
        "egos_left_out": sum(map(bool, faults)),
    }


def check_drivable(recordings: Sequence[Recording]) -> None:
    """Raise an `InputError` if a map is not under its tracks, or no vehicle can be driven."""
    on_road: dict[tuple[str, Road], list[float]] = {}
    for one in recordings:
        road, rows = road_under(one), [one.rows(track).start for track in one.egos]
        rows += [one.rows(track).stop - 1 for track in one.egos]
        outside = road.graph.outside_m(np.column_stack([one.x[rows], one.y[rows]]))
        on_road.setdefault((one.location, road), []).extend(outside <= OFF_ROAD_M)
    for (location, _), flags in on_road.items():
        if flags and np.mean(flags) < _LEAST_SHARE_ON_ROAD:
            raise InputError(
                f"the map does not lie under the tracks of {location or 'the recordings'}: only "
                f"{np.mean(flags):.0%} of their starts and ends are on its road; name this "
                "location's map with data.map, and check the unit of the positions"
            )
    if not steered_egos(recordings):
        faults = Counter(f for one in recordings for j in journeys_of(one) for f in j.faults)
        counts = ", ".join(f"{count} {fault}" for fault, count in faults.items())
        raise InputError(
            f"no vehicle of the recordings can be driven: {counts or 'they hold none'}"
        )


def _find_journeys(recording: Recording) -> list[Journey]:
    road, positions = road_under(recording), np.column_stack([recording.x, recording.y])
    is_off, journeys = road.graph.outside_m(positions) > OFF_ROAD_M, []
    for track in recording.egos.tolist():
        rows = recording.rows(track)
        first, last = positions[rows.start], positions[rows.stop - 1]
        start, goal = find_route(road, first, recording.heading[rows.start], last)
        found = {
            NO_ROUTE: start < 0,
            LEAVES_ROAD: is_off[rows].any(),
            TOO_SHORT: math.dist(first, last) <= _LEAST_JOURNEY_M,
        }
        journeys.append(Journey(track, start, goal, tuple(filter(found.get, found))))
    return journeys


def _name(recording: Recording) -> str:
    return f"recording {recording.number}" + f" of {recording.location}" * bool(recording.location)
