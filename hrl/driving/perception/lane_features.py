"""The observer's form `lanes`: the lane ahead, the edges, the rules, the route and the neighbours.

Every feature is relative to the ego or its lane, so none tells one map from another.
"""

import math
from typing import Any

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.geometry import angle_of, to_frame
from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.navigation.edges import cell_at
from hrl.driving.navigation.forecasts import MOST_LANES, STRAIGHT_ON
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.navigation.tables import (
    RoadTables,
    lane_pose,
    must_yield,
    project_nearby,
    station_at,
)
from hrl.driving.perception.conflict_points import (
    CONFLICT_FEATURES,
    describe_conflict_point,
    find_conflict_points,
)
from hrl.driving.perception.neighbours import (
    AHEAD_M,
    FAR_M,
    TURNS,
    VEHICLE_FEATURES,
    describe_motion,
    describe_vehicle,
    find_nearest,
)
from hrl.driving.roads.signals import OFF
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_PLACE = ("speed", "lane_offset", "lane_heading", "driven", "length")
_ROOM = tuple(
    f"{what}_{side}" for what in ("lane", "edge", "edge_10m") for side in ("left", "right")
)
_RULES = ("rule_speed_limit", "rule_line", "rule_stop", "rule_change_left", "rule_change_right")
_ROUTE = ("remaining", "route_changes", "route_due", "route_goal_left")
_IN_LANES = ("leader", "left_leader", "left_follower", "right_leader", "right_follower")
_GAPS = tuple(f"{who}_{what}" for who in _IN_LANES for what in ("gap", "closing_speed"))
LANE_FEATURES = (*_PLACE, *TURNS, *_ROOM, *_RULES, *_ROUTE, *_GAPS)
LANE_NEIGHBOUR_FEATURES = (
    *VEHICLE_FEATURES,
    *CONFLICT_FEATURES,
    "meets_chance",
    "priority",
    "accel",
)

_FIRST_TURN, _FIRST_ROOM, _FIRST_RULE, _FIRST_ROUTE, _FIRST_GAP = (
    LANE_FEATURES.index(group[0]) for group in (TURNS, _ROOM, _RULES, _ROUTE, _GAPS)
)
_FIRST_CONFLICT, _ITEM_SIZE = len(VEHICLE_FEATURES), len(LANE_NEIGHBOUR_FEATURES)
_NO_GAP_M, _FAR_CHANGE_M, _FAR_EDGE_M, _SAME_LANE_M = 50.0, 150.0, 8.0, 2.0
_RULE_STOP = (0.0, -1.0, 1.5, 2.0, 1.0)  # by a light's state. It is 1 at a stop sign
_SAME_LINE_M = 5.0  # a light takes the place of a line to yield at that is so little before it


@kernel
def _describe_road(roads: RoadTables, route: Route, ego: Vehicle, out: Array) -> None:
    here, ahead = (
        station_at(roads, route.lane, route.s),
        station_at(roads, route.lane, route.s + 10),
    )
    line = lane_pose(roads, route.lane, route.s)
    for index, metres in enumerate(AHEAD_M):
        _, _, cos, sin = lane_pose(roads, route.lane, route.s + metres)
        cos, sin = to_frame(line, cos, sin)
        out[_FIRST_TURN + index] = angle_of(cos, sin)
    for side, sign in enumerate((1.0, -1.0)):
        for index, at in enumerate((here.borders[side], here.edges[side], ahead.edges[side])):
            out[_FIRST_ROOM + 2 * index + side] = min(sign * (at - route.offset), _FAR_EDGE_M)
        out[_FIRST_RULE + 3 + side] = route.may_change[side]
    to_line = min(here.stop_s - route.s, FAR_M)
    out[_FIRST_RULE], out[_FIRST_RULE + 1] = here.speed_limit, to_line
    out[_FIRST_RULE + 2] = here.must_stop and to_line < FAR_M
    to_light = ego.light_m + ego.length / 2.0
    if ego.light != OFF and to_light < min(to_line + _SAME_LINE_M, FAR_M):
        out[_FIRST_RULE + 1], out[_FIRST_RULE + 2] = to_light, _RULE_STOP[ego.light]
    out[_FIRST_ROUTE] = min(max(route.remaining_m, 0.0), FAR_M)
    out[_FIRST_ROUTE + 1], out[_FIRST_ROUTE + 2] = route.changes, min(route.due_m, _FAR_CHANGE_M)
    if route.changes == 0 and route.remaining_m < FAR_M:
        out[_FIRST_ROUTE + 3] = route.goal_offset - route.offset


@kernel
def _describe_gaps(
    roads: RoadTables, route: Route, present: Array, slot: int, nearby: Array, out: Array
) -> None:
    """The gaps between the bumpers, in the ego's lane and in those beside it."""
    ego, map_index = present[slot], roads.lanes[route.lane].map
    beside = station_at(roads, route.lane, route.s).beside
    for who in range(len(_IN_LANES)):
        out[2 * who] = _NO_GAP_M
    for other_slot in nearby:
        other = present[other_slot]
        cell = -1 if other_slot == slot else cell_at(roads.edges, map_index, other.x, other.y)
        for entry in range(roads.offsets[cell], roads.offsets[cell + 1] if cell >= 0 else 0):
            if roads.nearby[entry].lane != route.lane:
                continue
            s, offset, cos, _ = project_nearby(roads.nearby[entry], pose_of(other))
            is_behind, gap = s < route.s, abs(s - route.s) - (ego.length + other.length) / 2.0
            closing = (ego.speed - other.speed * cos) * (-1.0 if is_behind else 1.0)
            for lane, centre in enumerate((route.offset, beside[0], beside[1])):
                who = 2 * lane - 1 + is_behind if lane else 0
                counts = (centre != 0.0 if lane else not is_behind) and cos > math.sqrt(0.5)
                if counts and abs(offset - centre) < _SAME_LANE_M and gap < out[2 * who]:
                    out[2 * who], out[2 * who + 1] = gap, closing


@kernel
def _describe_meeting(
    roads: RoadTables,
    route: Route,
    ego: Vehicle,
    other: Vehicle,
    lanes: Array,
    own: Any,
    item: Array,
) -> None:
    """The conflict point of the likeliest of the other's `lanes` that has one with the ego's."""
    params, on_lanes, numbers = own
    count = 0
    while count < len(lanes) and lanes[count].chance > 0.0:
        on_lanes[count] = other
        copy = on_lanes[count]
        copy.path_start, copy.path_points, copy.s, copy.path_length = 0, 0, 0.0, 0.0
        if lanes[count].lane != STRAIGHT_ON:
            lane = roads.lanes[lanes[count].lane]
            copy.path_start, copy.path_points, copy.s = lane.start, lane.points, lanes[count].s
        count += 1
    find_conflict_points(roads.waypoints, on_lanes, ego, numbers[:count], params.samples)
    best, chance = -1, 0.0
    for index in range(count):
        describe_conflict_point(ego, on_lanes[index], index, params.samples, item)
        if item[0]:
            chance += lanes[index].chance
            best = index if best < 0 or lanes[index].chance > lanes[best].chance else best
    if 0 <= best < count - 1:
        describe_conflict_point(ego, on_lanes[best], best, params.samples, item)
    item[len(CONFLICT_FEATURES)], theirs = chance, lanes[max(best, 0)].lane
    if best >= 0 and theirs != STRAIGHT_ON:
        ego_yields = station_at(roads, route.lane, route.s).stop_s < math.inf
        it_yields = station_at(roads, theirs, float(lanes[best].s)).stop_s < math.inf
        priority = 1.0 * (it_yields and must_yield(roads, theirs, route.lane))
        item[len(CONFLICT_FEATURES) + 1] = priority - (
            ego_yields and must_yield(roads, route.lane, theirs)
        )


@kernel
def observe_lanes(snapshot: SteeringArrays, own: Any, index: SpatialIndex, obs: Array) -> None:
    """Write into `obs`, `(rows, features)` zeros.

    `own` is scratch space: the `ObserverParams`, `MOST_LANES` records of dtype `VEHICLE`, and the
    numbers from 0 to `MOST_LANES` − 1.
    """
    traffic, roads, routes, forecasts, agents = snapshot
    (vehicles, counts, _, scenes, slots), params = traffic, own[0]
    reach = max(params.radius_m, _NO_GAP_M + _FAR_EDGE_M)
    for row, scene in enumerate(scenes):
        present, route, out = vehicles[scene][: counts[scene]], routes[agents[row]], obs[row]
        ego, nearby = present[slots[row]], index.slots[near_ego(index, traffic, row, reach, 0.0)]
        out[0], out[1], out[2] = ego.speed, route.offset, math.atan2(route.sin, route.cos)
        out[3], out[4] = min(route.driven_m, FAR_M), ego.length
        describe_motion(ego, params, out)
        _describe_road(roads, route, ego, out)
        _describe_gaps(roads, route, present, slots[row], nearby, out[_FIRST_GAP:])
        for place in range(find_nearest(present, slots[row], nearby, params)):
            slot, item = params.nearest[place], out[params.first_item + place * _ITEM_SIZE :]
            describe_vehicle(ego, present[slot], item)
            lanes = forecasts[scene, slot][:MOST_LANES]
            _describe_meeting(roads, route, ego, present[slot], lanes, own, item[_FIRST_CONFLICT:])
            item[_ITEM_SIZE - 1] = present[slot].accel
