"""`directed_lanelets`: a map's lanelet in each direction of travel, with its centre line."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import shapely

from hrl.driving.roads.borders import centre_line
from hrl.driving.roads.road_map import Border, LaneletRules, RoadMap
from hrl.errors import InputError
from hrl.protocols import Array


class Lanelet(NamedTuple):
    """A stretch of one lane. Its lines are `(points, 2)` m, and run in the direction of travel.

    A border of one node has that point twice.

    Attributes:
        index: its index in the map. A two-way lanelet of the map is two of these.
        stop_line: the line at which it yields or stops, if the map draws one.
    """

    index: int  # type: ignore[assignment]
    left: Array
    right: Array
    centre: Array
    rules: LaneletRules
    stop_line: Array | None


def directed_lanelets(road_map: RoadMap, index: int) -> Iterator[tuple[Lanelet, list[Border]]]:
    """A map's lanelet in each direction of travel, with its left and right border."""
    rules = road_map.rules[index] if road_map.rules else LaneletRules(str(index))
    if not rules.is_for_cars:
        return
    if not rules.speed_limit_mps > 0:
        raise InputError(
            f"the map's lanelet {rules.id} has a speed limit that cannot be read; "
            "write it like 50 km/h or 25 mph"
        )
    borders = road_map.borders(index)
    for _ in range(1 if rules.one_way else 2):
        left, right = (road_map.line(line)[:: -1 if back else 1] for line, back in borders)
        centre = centre_line(left, right)
        if (centre != centre[0]).any():
            left, right = (one if len(one) > 1 else one.repeat(2, axis=0) for one in (left, right))
            yield Lanelet(index, left, right, centre, *_at_end(road_map, rules, centre)), borders
        borders = [(line, not back) for line, back in reversed(borders)]


def successors_of(
    road_map: RoadMap, found: Sequence[tuple[Lanelet, list[Border]]]
) -> list[list[int]]:
    """For each of a map's directed lanelets, the places in `found` of those that follow it."""
    starting_at: dict[Hashable, list[int]] = defaultdict(list)
    if road_map.links is not None:
        after = defaultdict[int, list[int]](list)
        for number, (one, _) in enumerate(found):
            starting_at[one.index].append(number)
        for first, second in road_map.links.tolist():
            after[first] += starting_at[second]
        return [list(after[one.index]) for one, _ in found]

    def joint(borders: list[Border], at_end: bool) -> Hashable:
        offsets, nodes = road_map.offsets, road_map.nodes
        ends = [offsets[n] if back == at_end else offsets[n + 1] - 1 for n, back in borders]
        return tuple((road_map.points if nodes is None else nodes)[ends].ravel().tolist())

    for number, (_, borders) in enumerate(found):
        starting_at[joint(borders, at_end=False)].append(number)
    return [list(starting_at[joint(borders, at_end=True)]) for _, borders in found]


def as_line(points: Array) -> shapely.LineString:
    """Shapely's line through `(points, 2)` m, of which there may be only one."""
    return shapely.LineString(points.repeat(2, axis=0))


def _at_end(
    road_map: RoadMap, rules: LaneletRules, centre: Array
) -> tuple[LaneletRules, Array | None]:
    """The rules and the stop line for one direction of travel.

    On a two-way lanelet, a stop line holds only for the traffic that has it near its end.
    """
    lines = [road_map.line(line) for line in rules.stop_lines]
    if not lines or (len(lines) == 1 and rules.one_way):
        return rules, lines[0] if lines else None
    ends = shapely.points(centre[[0, -1]])
    from_start, from_end = shapely.distance(list(map(as_line, lines)), ends[:, None])
    nearest = from_end.argmin()
    if rules.one_way or from_end[nearest] <= from_start[nearest]:
        return rules, lines[nearest]
    return rules._replace(must_stop=False, stop_lines=(), yields_to=()), None
