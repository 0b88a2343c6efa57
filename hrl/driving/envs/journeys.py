"""`journeys_of`: the start and goal of each recorded vehicle, and which the steering env drives."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hrl.driving.navigation.edges import OFF_ROAD_M
from hrl.driving.navigation.road import Road, road_of
from hrl.driving.navigation.routes import NEAR_M, STEP
from hrl.driving.recordings import Recording
from hrl.errors import InputError
from hrl.protocols import Array

_LEAST_JOURNEY_M = 5.0
_LEAST_SHARE_ON_ROAD = 0.5
NO_ROUTE, LEAVES_ROAD, TOO_SHORT = "have no legal route", "leave the road", "start near their goal"
OFF_MAP = "are never on the map"


class Journey(NamedTuple):
    """A vehicle's way over the map.

    Attributes:
        track: its index in the recording.
        rows: those of the recording that an ego drives.
        start: the lanelet in which they begin.
        steps: the route, as records of dtype `STEP`.
        goal: x and y in m.
        faults: the reasons for which it is not driven, if any.
    """

    track: int
    rows: slice
    start: int
    steps: Array
    goal: tuple[float, float]
    faults: tuple[str, ...]


_KNOWN: WeakKeyDictionary[Recording, list[Journey]] = WeakKeyDictionary()
_WITH_SPANS: WeakKeyDictionary[Recording, Recording] = WeakKeyDictionary()
_AS_TRAFFIC: WeakKeyDictionary[Recording, Recording] = WeakKeyDictionary()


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


def as_steered(recording: Recording) -> Recording:
    """The recording or, if some egos drive only a part of their track, a copy with `spans`."""
    if recording.spans is not None or recording in _WITH_SPANS:
        return _WITH_SPANS.get(recording, recording)
    journeys = journeys_of(recording)
    if all(one.faults or one.rows == recording.rows(one.track) for one in journeys):
        return recording
    return _WITH_SPANS.setdefault(recording, _with_journeys(recording, journeys))


def as_traffic(recording: Recording) -> Recording:
    """A copy in which a vehicle is driven even if its human leaves the road, or has no legal route.

    It then goes to the nearest goal that has one.
    """
    if recording not in _AS_TRAFFIC:
        journeys = [_mended(recording, one) for one in journeys_of(recording)]
        if all(new is old for new, old in zip(journeys, journeys_of(recording), strict=True)):
            return as_steered(recording)
        _AS_TRAFFIC[recording] = _with_journeys(recording, journeys)
    return _AS_TRAFFIC[recording]


def traffic_egos(recordings: Sequence[Recording]) -> list[tuple[Recording, int]]:
    return steered_egos(list(map(as_traffic, recordings)))


def _with_journeys(recording: Recording, journeys: list[Journey]) -> Recording:
    spans = np.column_stack([recording.offsets[:-1], recording.offsets[1:]])
    for one in (one for one in journeys if not one.faults):
        spans[one.track] = one.rows.start, one.rows.stop
    _KNOWN[copy := replace(recording, spans=spans)] = journeys
    return copy


def _mended(recording: Recording, journey: Journey) -> Journey:
    if not journey.faults or not {NO_ROUTE, LEAVES_ROAD}.issuperset(journey.faults):
        return journey
    road, first = road_under(recording), journey.rows.start
    ends = np.array([[recording.x[first], recording.y[first]], journey.goal])
    if road.graph.outside_m(ends[:1])[0] > OFF_ROAD_M:
        return journey
    if NO_ROUTE not in journey.faults:
        return journey._replace(faults=())
    for goal in road.router.goals_near(ends):
        start, steps = road.router.find(np.array([ends[0], goal]), recording.heading[first])
        if start >= 0 and math.dist(ends[0], goal) > _LEAST_JOURNEY_M:
            return Journey(journey.track, journey.rows, start, steps, tuple(goal), ())
    return journey


def steered_egos(recordings: Sequence[Recording]) -> list[tuple[Recording, int]]:
    """The recording and track index of each vehicle that is driven, in the order of the egos."""
    steered = map(as_steered, recordings)
    return [(one, j.track) for one in steered for j in journeys_of(one) if not j.faults]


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
    on_road: dict[tuple[str, Road], list[bool]] = {}
    for one in (one for one in recordings if not one.is_scenario):
        flags = on_road.setdefault((one.location, road_under(one)), [])
        flags += [OFF_MAP not in journey.faults for journey in journeys_of(one)]
    for (location, _), flags in on_road.items():
        if flags and np.mean(flags) < _LEAST_SHARE_ON_ROAD:
            raise InputError(
                f"the map does not lie under the tracks of {location or 'the recordings'}: only "
                f"{np.mean(flags):.0%} of their vehicles drive on its road; name this "
                "location's map with data.map, and check the unit of the positions"
            )
    if not steered_egos(recordings):
        faults = Counter(f for one in recordings for j in journeys_of(one) for f in j.faults)
        counts = ", ".join(f"{count} {fault}" for fault, count in faults.items())
        raise InputError(
            f"no vehicle of the recordings can be driven: {counts or 'they hold none'}"
        )


def _find_journeys(recording: Recording) -> list[Journey]:
    try:
        road, positions = road_under(recording), np.column_stack([recording.x, recording.y])
    except InputError:
        if not recording.is_scenario:
            raise
        lost = -1, np.zeros(0, STEP), (0.0, 0.0), (NO_ROUTE, OFF_MAP)
        return [Journey(track, recording.rows(track), *lost) for track in recording.egos.tolist()]
    outside, journeys = road.graph.outside_m(positions), []
    for track in recording.egos.tolist():
        rows = recording.rows(track)
        if not recording.whole_tracks:
            rows = _part_on_map(recording, road, rows, outside[rows])
        ends = [rows.start, rows.stop - 1]
        heights = None if recording.z is None else recording.z[ends]
        start, steps = road.router.find(positions[ends], recording.heading[rows.start], heights)
        is_off = outside[rows] > OFF_ROAD_M
        found = {
            NO_ROUTE: start < 0,
            LEAVES_ROAD: is_off.any(),
            TOO_SHORT: math.dist(*positions[ends]) <= _LEAST_JOURNEY_M,
            OFF_MAP: is_off.all(),
        }
        goal, faults = tuple(positions[ends[1]]), tuple(filter(found.get, found))
        journeys.append(Journey(track, rows, start, steps, goal, faults))
    return journeys


def _part_on_map(recording: Recording, road: Road, rows: slice, outside_m: Array) -> slice:
    """A track's rows, less those before or after the lanes if it begins or ends off them."""
    places = np.column_stack([recording.x[rows], recording.y[rows]])
    is_near = np.isin([0, 1], road.graph.near(places[[0, -1]], NEAR_M)[0])
    is_kept = is_near & (outside_m[[0, -1]] <= OFF_ROAD_M)
    if is_kept.all() or not len(inside := road.graph.near(places, 0.0)[0]):
        return rows
    first, last = np.where(is_kept, [0, len(places) - 1], inside[[0, -1]]).tolist()
    return slice(rows.start + first, rows.start + last + 1)


def _name(recording: Recording) -> str:
    return f"recording {recording.number}" + f" of {recording.location}" * bool(recording.location)
