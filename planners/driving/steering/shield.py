"""The shield of lane options, which rates each plan along the curve that its controller will drive.

A plan's risk is that of `Foresight`. Each lane that another vehicle could take counts by its
chance. A plan after which the ego could not stop gently on the road has a large risk.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import straight_on
from hrl.driving.kinematics.traffic import VEHICLE
from hrl.driving.navigation.edges import outside_m
from hrl.driving.navigation.forecasts import MOST_LANES, STRAIGHT_ON
from hrl.driving.navigation.snapshot import SteeringArrays, SteeringSnapshot
from hrl.driving.navigation.tables import lane_pose
from hrl.driving.safety.zones import ZoneTable
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.foresight import (
    STANDING_MPS,
    Foresight,
    ForesightParams,
    braking_risk,
    farthest_motion,
    forecast_motion,
    sequel_m,
    set_horizon,
)
from planners.driving.steering.controller import Tracking, roll_out_curve
from planners.driving.steering.passing import passing_risk
from planners.driving.steering.swept_zones import ROW, WAY, ZONE, find_zones, trace_way

EVERYONE, NOBODY = -1, 0  # values of `only_slot`. The ego is in slot 0
OFF_ROAD_RISK = 5.0
_POINTS, _MOST_POINTS, _LEAST_STEP_M = 28, 512, 0.5  # of a curve. A fast ego needs more points
_NEAR_EDGE_M = 0.35  # a curve may lead the ego's centre so far outside the road
_ASIDE_M = 4.0  # room for a lane change, and for the widths
_NEAR_S = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.3, 1.6, 2.0, 2.4])
_SEQUELS = 3
_CHANCE_POWER = 1.5  # with 1 the ego often brakes for a lane that the other will not take
_LEAST_WAY_M = 10.0  # of a slow vehicle, so that the ego does not stop where it wants to go

TRACKING = np.dtype([("aim", "i8"), ("offset", "f8"), ("response", "f8")])
"""A `Tracking` as a record. The aim −1 stands for none."""


class _Scratch(NamedTuple):
    """The shield's settings and scratch space.

    Attributes:
        ego: `(1,)` the ego, with its arc length counted along the curve.
        places: `(sequels, plans, samples)` where it is at each sample, in steps of the curve.
        motions: `(slots, 4, samples)` the `ForesightParams.forecast` of each vehicle.
        curve: `(points, 4)` the poses of one aim.
        ways: records of dtype `WAY`.
        rows: `(ways, points)` records of dtype `ROW`.
        zones: records of dtype `ZONE`.
    """

    params: ForesightParams
    only_slot: int
    contact_risk: float
    ego: Array
    places: Array
    motions: Array
    curve: Array
    ways: Array
    rows: Array
    zones: Array

    @classmethod
    def of(
        cls,
        shield: Foresight,
        snapshot: SteeringSnapshot,
        plans: int,
        only_slot: int,
        contact_risk: float,
    ) -> "_Scratch":
        params = ForesightParams.of(shield, ZoneTable.unused(), 0, _NEAR_S)
        slots, top_mps = (
            snapshot.counts[snapshot.scene].max(initial=1),
            snapshot.ego_speed.max(initial=0),
        )
        ways, points = slots * MOST_LANES, _most_points(float(top_mps))
        return cls(
            params,
            only_slot,
            contact_risk,
            np.empty(1, VEHICLE),
            np.empty((_SEQUELS, plans, len(params.seconds))),
            np.empty((slots, *params.forecast.shape)),
            np.empty((points, 4)),
            np.empty(ways, WAY),
            np.empty((ways, points), ROW),
            np.empty(ways * points, ZONE),
        )


@kernel
def _most_points(speed: float) -> int:
    return int(min(_POINTS + speed**2 / 4.0, _MOST_POINTS))


def rate_plans(
    shield: Foresight,
    snapshot: SteeringSnapshot,
    trackings: Array,
    accel: Array,
    ticks: Array,
    *,
    only_slot: int = EVERYONE,
    contact_risk: float = 0.0,
) -> Array:
    """The risk of each aim with each change of speed.

    Args:
        shield: the settings.
        snapshot: the traffic around the egos.
        trackings: `(rows, aims)` records of dtype `TRACKING`.
        accel: `(rows, plans)` m/s².
        ticks: `(rows, plans)` for how long each is held.
        only_slot: the one vehicle to heed, or `EVERYONE` or `NOBODY`.
        contact_risk: what an expected contact adds if it is at once. A later one adds less.

    Returns:
        The risks, `(rows, aims, plans)`. They are infinite where there is no aim.
    """
    accel, ticks = np.array(accel, np.float64, order="C"), np.array(ticks, np.int64, order="C")
    own = _Scratch.of(shield, snapshot, accel.shape[1], only_slot, contact_risk)
    risks = np.full((*trackings.shape, accel.shape[1]), math.inf)
    _rate_all(snapshot.steering_arrays, np.ascontiguousarray(trackings), (accel, ticks, risks), own)
    return risks


@kernel
def _trace_ways(snapshot: SteeringArrays, scene: int, reach_m: float, own: _Scratch) -> int:
    """Fill `own.ways` with those that could come near the ego's curves. Return their number."""
    roads, vehicles, counts, routes, forecasts, _ = snapshot
    ego, route, count = vehicles[scene, 0], routes[scene], 0
    x, y, _, _ = lane_pose(roads, route.lane, route.s + reach_m / 2.0)
    radius = (reach_m + ego.length) / 2.0 + abs(route.offset) + _ASIDE_M
    for slot in range(1, counts[scene]):
        if own.only_slot not in (EVERYONE, slot):
            continue
        other = vehicles[scene, slot]
        metres = max(farthest_motion(other, own.params), _LEAST_WAY_M)
        for forecast in forecasts[scene, slot]:
            if forecast.chance == 0.0:
                break
            middle = straight_on(other, metres / 2.0)
            if forecast.lane != STRAIGHT_ON:
                middle = lane_pose(roads, forecast.lane, forecast.s + metres / 2.0)
            reach = radius + (metres + other.length) / 2.0 + abs(forecast.offset)
            if (middle[0] - x) ** 2 + (middle[1] - y) ** 2 < reach**2:
                way = own.ways[count]
                way.slot, way.weight, count = slot, forecast.chance**_CHANCE_POWER, count + 1
                trace_way(roads, other, forecast, metres, way)
        own.motions[slot, 0, 0] = math.nan
    return count


@kernel
def _need_motion(present: Array, slot: int, own: _Scratch) -> None:
    """Fill in a vehicle's entry of `own.motions`, unless that has been done."""
    motion, found = own.motions[slot], own.params.forecast
    if math.isnan(motion[0, 0]):
        forecast_motion(present[slot], own.params)
        for kind in range(len(motion)):
            for sample in range(motion.shape[1]):
                motion[kind, sample] = found[kind, sample]


@kernel
def _last_on_road(edges: Any, map_index: int, curve: Array) -> float:
    """The last point before the curve goes too far outside the road, and farther than it starts."""
    allowed = _NEAR_EDGE_M
    for point in range(len(curve)):
        outside = outside_m(edges, map_index, curve[point, 0], curve[point, 1])
        if point and outside > allowed:
            return point - 1.0
        allowed = max(allowed, outside)
    return math.inf


@kernel(inline=False)
def _rate_curve(
    present: Array, ways: Array, curve: Array, step_m: float, edge: float, plans: Any, own: _Scratch
) -> None:
    """Fill in the `risks` of the plans along one curve, which is on the road up to `edge`."""
    accel, ticks, risks = plans
    count, queue = 0, math.inf  # the point at which the ego would reach a standing vehicle
    for number, way in enumerate(ways):
        rows, other = own.rows[number][: len(curve)], present[way.slot]
        found = find_zones(curve, step_m, own.ego[0], other, way, rows, own.zones[count:])
        for zone in own.zones[count : count + found]:
            zone.way = number
            _need_motion(present, way.slot, own)
            if other.speed < STANDING_MPS and zone.first and rows[zone.first].entry <= 0.0:
                queue = min(queue, zone.first - 1.0)
        count += found
    for plan in range(len(risks)):
        for sequel in range(_SEQUELS):  # most plans have no risk with the first, and need no other
            places = own.places[sequel, plan]
            if math.isnan(places[0]) and (count or edge < math.inf):
                for sample, seconds in enumerate(own.params.seconds):
                    own_plan = own.ego[0], accel[plan], ticks[plan], sequel
                    places[sample] = sequel_m(*own_plan, seconds, own.params) * (1.0 / step_m)
            risk = OFF_ROAD_RISK + step_m * (places[-1] - edge) if places[-1] > edge else 0.0
            for zone in own.zones[:count]:
                if places[-1] > zone.first - 1 and risk < risks[plan]:
                    way, rows = ways[zone.way], own.rows[zone.way][: len(curve)]
                    theirs = own.motions[way.slot], own.params.seconds
                    risk += way.weight * passing_risk(
                        zone, rows, places, *theirs, queue, own.contact_risk
                    )
            risks[plan] = min(risks[plan], risk)
            if risk < 1e-3:
                break


@kernel
def curve_step_m(reach_m: float, speed: float, length: float) -> float:
    """The distance between a curve's points. If they suffice, it is at most the ego's length."""
    return max(
        min(reach_m / (_POINTS - 1), length), reach_m / (_most_points(speed) - 1), _LEAST_STEP_M
    )


@kernel
def _place_sequels(accel: Array, ticks: Array, to_goal: float, own: _Scratch) -> tuple[int, float]:
    """Mark `own.places` as unknown. Return a curve's number of points, and their step in m."""
    ego, params, reach_m = own.ego[0], own.params, 0.0
    for plan in range(len(accel)):
        reach_m = max(
            reach_m, sequel_m(ego, accel[plan], ticks[plan], 2, params.seconds[-1], params)
        )
    reach_m = min(reach_m, to_goal)  # the episode ends there
    step_m, most = curve_step_m(reach_m, ego.speed, ego.length), _most_points(ego.speed)
    ego.length = max(ego.length, step_m)  # nothing may fit between its boxes at two points
    for sequel in range(_SEQUELS):
        for plan in range(len(accel)):
            own.places[sequel, plan, 0] = math.nan
    return min(math.ceil(reach_m / step_m) + 1, most), step_m


@kernel
def _rate_all(snapshot: SteeringArrays, trackings: Array, plans: Any, own: _Scratch) -> None:
    roads, vehicles, counts, routes, _, scenes = snapshot
    accel, ticks, risks = plans
    for row, scene in enumerate(scenes):
        present, route = vehicles[scene][: counts[scene]], routes[scene]
        own.ego[0] = present[0]
        ego, to_goal = own.ego[0], route.remaining_m if route.remaining_m > 0.0 else math.inf
        ego.s = 0.0
        set_horizon(ego, own.params)
        points, step_m = _place_sequels(accel[row], ticks[row], to_goal, own)
        ways = own.ways[: _trace_ways(snapshot, scene, points * step_m, own)]
        curve, before_goal = own.curve[:points], own.curve[: int(min(to_goal / step_m, points))]
        for aim, one in enumerate(trackings[row]):
            if one.aim >= 0:
                tracking = Tracking(one.aim, one.offset, one.response)
                roll_out_curve(roads, route, ego, tracking, step_m, curve)
                edge = _last_on_road(roads.edges, roads.lanes[route.lane].map, before_goal)
                _rate_curve(
                    present,
                    ways,
                    curve,
                    step_m,
                    edge,
                    (accel[row], ticks[row], risks[row, aim]),
                    own,
                )
                for plan in range(accel.shape[1]):
                    risks[row, aim, plan] += braking_risk(ego, accel[row, plan], own.params)
