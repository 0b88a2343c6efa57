"""The shield of lane options, which rates each plan along the curve that its controller will drive.

A plan's risk is that of `Foresight`. Each lane that another vehicle could take counts by its
chance. A plan after which the ego could not stop gently on the road has a large risk.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.motion import straight_on
from hrl.driving.navigation.controller import KEEP, as_tracking, roll_out_curve
from hrl.driving.navigation.edges import outside_m
from hrl.driving.navigation.forecasts import STRAIGHT_ON
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays, SteeringSnapshot, steering_arrays
from hrl.driving.navigation.tables import RoadTables, lane_pose
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import over_rows
from planners.driving.plans import Plan
from planners.driving.shields.foresight import (
    STANDING_MPS,
    Foresight,
    arc_length_at,
    braking_risk,
    course_of,
    farthest_motion,
    forecast_motion,
    most_gained_m,
    set_horizon,
)
from planners.driving.steering.passing import passing_risk
from planners.driving.steering.scratch import POINTS, SEQUELS, Ceiling, Scratch, most_points
from planners.driving.steering.swept_zones import (
    find_zones,
    lay_out,
    trace_way,
)

EVERYONE = -1  # as `only_slot`
OFF_ROAD_RISK = 5.0
_LEAST_STEP_M = 0.5  # between the points of a curve
_NEAR_EDGE_M = 0.35  # a curve may lead the ego's centre so far outside the road
_ASIDE_M = 4.0  # room for a lane change, and for the widths
_ROUNDING = 1e-9
_CHANCE_POWER = 1.5  # with 1 the ego often brakes for a lane that the other will not take
_LEAST_WAY_M = 10.0  # of a slow vehicle, so that the ego does not stop where it wants to go


class _Curve(NamedTuple):
    """What is known of one aim's curve. It is on the road up to the point `edge`."""

    points: int
    step_m: float
    edge: float
    zones: int
    queue: float


def rate_plans(
    shield: Foresight,
    snapshot: SteeringSnapshot,
    trackings: Array,
    plans: Array,
    *,
    allowed: Array | None = None,
    only_slot: int = EVERYONE,
    contact_risk: float = 0.0,
    ceiling: Ceiling = Ceiling(),  # noqa: B008 (it is immutable)
) -> Array:
    """The risk of each aim with each plan.

    Args:
        shield: the settings.
        snapshot: the traffic around the egos.
        trackings: `(rows, aims)` records of dtype `TRACKING`.
        plans: `(rows, plans)` records of dtype `PLAN`.
        allowed: `(rows, aims, plans)` the plans to rate, if not all.
        only_slot: the one vehicle to heed, or `EVERYONE`. The ego's own slot stands for nobody.
        contact_risk: what an expected contact adds if it is at once. A later one adds less.
        ceiling: a risk above it may be given as infinite.

    Returns:
        The risks, `(rows, aims, plans)`. They are infinite where there is no aim, or the plan is
        not allowed.
    """
    smooth = bool(trackings["lag"].any())
    risks = np.full((*trackings.shape, plans.shape[1]), math.inf)
    to_rate = np.ones(risks.shape, bool) if allowed is None else np.ascontiguousarray(allowed)

    def rate(rows: slice) -> None:
        part, query = snapshot.take(rows), (plans[rows], to_rate[rows], risks[rows])
        own = Scratch.of(shield, smooth, part, plans.shape[1], only_slot, contact_risk, ceiling)
        given = steering_arrays(part), SpatialIndex.empty(part.vehicles)
        _rate_all(*given, np.ascontiguousarray(trackings[rows]), query, own)

    over_rows(rate, len(snapshot))
    return risks


@kernel
def _trace_ways(
    roads: RoadTables, route: Route, traffic: Any, slot: int, reach_m: float, own: Scratch
) -> int:
    """Fill `own.ways` with those that could come near the ego's curves. Return their number.

    `traffic` is the vehicles of the ego's scene, their forecasts, and the slots to look at.
    """
    (present, forecasts, nearby), count = traffic, 0
    x, y, _, _ = lane_pose(roads, route.lane, route.s + reach_m / 2.0)
    radius = (reach_m + present[slot].length) / 2.0 + abs(route.offset) + _ASIDE_M
    for other_slot in nearby:
        if other_slot == slot or own.only_slot not in (EVERYONE, other_slot):
            continue
        other = present[other_slot]
        metres = max(farthest_motion(other, own.params), _LEAST_WAY_M)
        for forecast in forecasts[other_slot]:
            if forecast.chance == 0.0:
                break
            middle = straight_on(other, metres / 2.0)
            if forecast.lane != STRAIGHT_ON:
                middle = lane_pose(roads, forecast.lane, forecast.s + metres / 2.0)
            reach = radius + (metres + other.length) / 2.0 + abs(forecast.offset)
            if (middle[0] - x) ** 2 + (middle[1] - y) ** 2 < reach**2:
                way = own.ways[count]
                way.slot, way.weight = other_slot, forecast.chance**_CHANCE_POWER
                count += 1
                trace_way(roads, other, forecast, metres, way)
        own.motions[other_slot, 0, 0] = math.nan
    return count


@kernel
def _need_motion(present: Array, slot: int, own: Scratch) -> None:
    """Fill in a vehicle's entry of `own.motions`, unless that has been done."""
    motion, found = own.motions[slot], own.params.forecast
    if math.isnan(motion[0, 0]):
        forecast_motion(present[slot], 0.0, own.params)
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
def _find_all_zones(present: Array, ways: Array, curve: Array, own: Scratch) -> tuple[int, float]:
    """Fill in `own.zones`. Return their number, and the point where a standing vehicle is met."""
    count, queue, box = 0, math.inf, lay_out(curve, own.ego[0], own.sweep)
    for number, way in enumerate(ways):
        rows, other = own.rows[number][: len(curve)], present[way.slot]
        found = find_zones(own.sweep, box, own.ego[0], other, way, rows, own.zones[count:])
        for zone in own.zones[count : count + found]:
            zone.way = number
            _need_motion(present, way.slot, own)
            if other.speed < STANDING_MPS and zone.first and rows[zone.first].entry <= 0.0:
                queue = min(queue, zone.first - 1.0)
        count += found
    return count, queue


@kernel
def _rate_plan(curve: _Curve, number: int, plan: Plan, enough: float, own: Scratch) -> float:
    """The risk of a plan's best sequel, or infinity if that is more than `enough`."""
    least = math.inf
    for sequel in range(SEQUELS if enough >= 0.0 else 0):
        places = own.places[sequel, number]
        if math.isnan(places[0]) and (curve.zones or curve.edge < math.inf):
            course = course_of(own.ego[0], plan, sequel, own.params)
            for sample, seconds in enumerate(own.params.times[: own.params.samples]):
                places[sample] = arc_length_at(course, seconds) * (1.0 / curve.step_m)
        beyond = places[-1] - curve.edge
        risk = OFF_ROAD_RISK + curve.step_m * beyond if beyond > 0.0 else 0.0
        for zone in own.zones[: curve.zones]:
            if places[-1] > zone.first - 1 and risk <= enough:
                way, rows = own.ways[zone.way], own.rows[zone.way][: curve.points]
                theirs = own.motions[way.slot], own.params.times[: own.params.samples], curve.queue
                left = (enough - risk) / way.weight
                risk += way.weight * passing_risk(
                    zone, rows, places, *theirs, own.contact_risk, left
                )
        if risk <= enough:
            least = enough = risk
        if least < 1e-3:  # most plans have no risk with the first sequel
            break
    return least


@kernel(inline=False)
def _rate_curve(curve: _Curve, query: Any, over: float, ceiling: float, own: Scratch) -> float:
    """Fill in the `risks` of the plans. Return the `ceiling`, lowered to `over` the least."""
    plans, to_rate, risks = query
    for turn in range(len(risks)):
        plan = (turn + len(risks) // 3) % len(risks)  # gentle ones first, which lower it most
        if not to_rate[plan]:
            continue
        braking = braking_risk(own.ego[0], plans[plan].accel, own.params)
        enough = ceiling - braking + _ROUNDING
        risks[plan] = braking + _rate_plan(curve, plan, plans[plan], enough, own)
        ceiling = min(ceiling, risks[plan] + over)
    return ceiling


@kernel
def curve_step_m(reach_m: float, speed: float, length: float) -> float:
    """The distance between a curve's points. If they suffice, it is at most the ego's length."""
    return max(
        min(reach_m / (POINTS - 1), length), reach_m / (most_points(speed) - 1), _LEAST_STEP_M
    )


@kernel
def _place_sequels(plans: Array, to_goal: float, own: Scratch) -> tuple[int, float]:
    """Mark `own.places` as unknown. Return a curve's number of points, and their step in m."""
    ego, params, reach_m = own.ego[0], own.params, 0.0
    horizon_s = params.times[params.samples - 1]
    for one in plans:
        reach_m = max(reach_m, arc_length_at(course_of(ego, one, 2, params), horizon_s))
    reach_m = min(reach_m, to_goal)  # the episode ends there
    step_m, most = curve_step_m(reach_m, ego.speed, ego.length), most_points(ego.speed)
    ego.length = max(ego.length, step_m)  # nothing may fit between its boxes at two points
    for sequel in range(SEQUELS):
        for plan in range(len(plans)):
            own.places[sequel, plan, 0] = math.nan
    return min(math.ceil(reach_m / step_m) + 1, most), step_m


@kernel
def _rate_all(
    snapshot: SteeringArrays, index: SpatialIndex, trackings: Array, query: Any, own: Scratch
) -> None:
    traffic, roads, routes, forecasts, agents = snapshot
    (vehicles, counts, _, scenes, slots), (plans, to_rate, risks) = traffic, query
    for row, scene in enumerate(scenes):
        present, route = vehicles[scene][: counts[scene]], routes[agents[row]]
        own.ego[0] = present[slots[row]]
        ego, to_goal = own.ego[0], route.remaining_m if route.remaining_m > 0.0 else math.inf
        ego.s = 0.0
        set_horizon(ego, own.params)
        points, step_m = _place_sequels(plans[row], to_goal, own)
        seconds = own.params.times[own.params.samples - 1]
        metres = points * step_m + _ASIDE_M + max(most_gained_m(own.params), _LEAST_WAY_M)
        nearby = index.slots[near_ego(index, traffic, row, metres + ego.length, seconds)]
        around = present, forecasts[scene], nearby
        ways = own.ways[: _trace_ways(roads, route, around, slots[row], points * step_m, own)]
        curve, before_goal = own.curve[:points], own.curve[: int(min(to_goal / step_m, points))]
        ceiling, aims = own.ceiling.most, trackings.shape[1]
        for turn in range(aims):
            aim = (turn + KEEP) % aims
            one = trackings[row, aim]
            if one.aim >= 0:
                roll_out_curve(roads, route, ego, as_tracking(one), step_m, curve)
                edge = _last_on_road(roads.edges, roads.lanes[route.lane].map, before_goal)
                zones, queue = _find_all_zones(present, ways, curve, own)
                over = own.ceiling.over_keep if one.aim == KEEP else own.ceiling.over_any
                found = _Curve(points, step_m, edge, zones, queue)
                own_query = plans[row], to_rate[row, aim], risks[row, aim]
                ceiling = _rate_curve(found, own_query, over, ceiling, own)
