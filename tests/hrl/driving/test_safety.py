"""Conflict zones against Shapely, safe distances against `ad-rss`, and the monitor."""

import math
from operator import attrgetter

import numba
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import DrivingBatch, evaluate_driving, evaluate_shared
from hrl.driving.kinematics.motion import pose_ahead
from hrl.driving.recordings import Recording
from hrl.driving.safety.assumptions import Assumptions
from hrl.driving.safety.monitor import ASSUMPTIONS, Monitor
from hrl.driving.safety.room import braking, can_yield, has_room, reacting
from hrl.driving.safety.zones import CELL_M, ZoneTable, table_for, zones_of
from planners import Guarantee, ShieldedCruise, VelocityPlanner
from tests.planners.test_shield_promise import traffic
from tests.toys import always, scene, straight

ROW = np.zeros(1, np.int64)


def first_scene(recording: Recording):
    env = DrivingBatch([recording])
    env.reset(ROW, [0], [{"ego": 0}])
    snapshot = env.snapshot(ROW)
    return snapshot.waypoints, snapshot.vehicles[0, : snapshot.counts[0]]


@numba.njit
def zones_between(waypoints, ego, other, table):
    return table.zones[zones_of(waypoints, ego, other, table, math.inf)]


def boxes(waypoints, vehicle, places, margin=0.0):
    poses = np.array([pose_ahead(waypoints, vehicle, s) for s in places])
    size = vehicle["length"] / 2 + margin, vehicle["width"] / 2 + margin
    corners = np.array([1, 1, -1, -1]) * size[0] + 1j * np.array([1, -1, -1, 1]) * size[1]
    points = poses[:, :1] + 1j * poses[:, 1:2] + (poses[:, 2:3] + 1j * poses[:, 3:]) * corners
    return shapely.polygons(np.stack([points.real, points.imag], axis=2))


@settings(max_examples=25)
@given(traffic(), st.floats(0, 0.5), st.booleans())
def test_zones_hold_every_touch_and_little_else(recording, margin, goes_straight_on):
    waypoints, (ego, other, *_) = first_scene(recording)
    if goes_straight_on:
        other["path_points"], other["path_length"] = 0, 350
    ours, theirs = (np.arange(0, one["path_length"] + 1e-9, 0.11) for one in (ego, other))
    tree = shapely.STRtree(boxes(waypoints, other, theirs))

    def touches(margin):
        i, j = tree.query(boxes(waypoints, ego, ours, margin), predicate="intersects")
        return (ours[i] / CELL_M).astype(int), theirs[j]

    table = table_for(waypoints, margin)
    zones = zones_between(waypoints, ego, other, table)
    rows = [
        (zone["first_cell"] + at, table.rows[zone["first_row"] + at])
        for zone in zones
        for at in range(zone["cells"])
    ]
    cells, places = touches(margin)
    held = np.zeros(len(cells), bool)
    for cell, row in rows:
        held |= (cells == cell) & (row["entry"] <= places) & (places < row["own_exit"])
        assert row["own_exit"] <= row["exit"]
    assert held.all()
    rows = [(cell, row) for cell, row in rows if cell * CELL_M < ego["path_length"] - 1]
    assert {cell for cell, _ in rows} <= set(touches(margin + 1.3)[0])
    cells, places = touches(0.12)  # the samples may miss a touch by so much
    for cell, row in rows:
        if 0 <= row["sure_exit"] < theirs[-1]:
            assert row["sure_exit"] <= places[cells <= cell].max() + 0.11


def test_a_table_is_not_trusted_with_other_waypoints_or_when_it_is_full():
    def first_cell(x, fill=0):
        crossing = straight(x=x, y=-20, heading=math.pi / 2)
        waypoints, (ego, other) = first_scene(scene(straight(), crossing))
        table = table_for(waypoints, 0.0)
        table.fill["rows"] += fill
        return zones_between(waypoints, ego, other, table)["first_cell"].tolist()

    full = len(ZoneTable.empty(0).rows)
    assert [first_cell(20.2), first_cell(30.2), first_cell(40.2, full)] == [[34], [54], [74]]


UNUSED_BY_RSS = [  # in a lane, but it wants them set
    f"{owner}.{name}"
    for owner, names in {
        "dynamics.unstructured_settings": "pedestrian_turning_radius vehicle_min_radius "
        "drive_away_max_angle vehicle_yaw_rate_change vehicle_trajectory_calculation_step",
        "unstructured_object_state": "yaw yaw_rate steering_angle dimension.length dimension.width "
        "center_point.x center_point.y speed_range.minimum speed_range.maximum",
        "structured_object_state": "distance_to_enter_intersection distance_to_leave_intersection "
        "velocity.speed_lat_min velocity.speed_lat_max",
    }.items()
    for name in names.split()
]


def rss_distance(leader_speed, leader_brake, speed, accel, reaction_s, brake):
    rss = pytest.importorskip("ad_rss", reason="needs the extra `oracles`").rss
    physics = pytest.importorskip("ad_physics").physics
    leader, follower = rss.core.RelativeObjectState(), rss.core.RelativeObjectState()
    for state, own_speed in (leader, leader_speed), (follower, speed):
        values = {
            "dynamics.response_time": reaction_s,
            "dynamics.alpha_lon.accel_max": accel,
            "dynamics.alpha_lon.brake_max": -leader_brake,
            "dynamics.alpha_lon.brake_min": -brake,
            "dynamics.alpha_lon.brake_min_correct": -brake,
            "structured_object_state.velocity.speed_lon_min": own_speed,
            "structured_object_state.velocity.speed_lon_max": own_speed,
            "dynamics.alpha_lat.brake_min": -1,
        }
        for path, value in (dict.fromkeys(UNUSED_BY_RSS, 1) | values).items():
            owner, name = path.rsplit(".", 1)
            setattr(attrgetter(owner)(state), name, type(attrgetter(path)(state))(value))
    distance = physics.Distance(0.0)
    assert rss.structured.calculateSafeLongitudinalDistanceSameDirection(leader, follower, distance)
    return distance.mDistance


@pytest.mark.filterwarnings("ignore:to-Python converter")
@given(
    speeds=st.tuples(st.floats(0, 40), st.floats(0, 40)),
    brakes=st.tuples(st.floats(3, 6), st.floats(3, 6), st.floats(6, 10)),
    accel=st.floats(0, 4),
    ticks=st.integers(1, 15),
    ego_leads=st.booleans(),
)
def test_safe_distances_in_a_lane_are_those_of_rss(speeds, brakes, accel, ticks, ego_leads):
    names = "ego_brake_mps2", "min_brake_mps2", "max_brake_mps2"
    given = dict(zip(names, brakes, strict=True))
    assumed = Assumptions.of(Guarantee(**given, max_accel_mps2=accel, reaction_s=ticks / 10))
    waypoints, pair = first_scene(scene(*[straight(speed=40, frames=250)] * 2))
    ego, other = pair = pair.copy()
    table, pair["speed"] = table_for(waypoints, 0.0), speeds
    (zone,) = zones_between(waypoints, ego, other, table)

    def is_safe(gap):
        pair["s"] = [14 + gap, 10] if ego_leads else [10, 14 + gap]
        if ego_leads:
            return has_room(table.rows, zone, ego, reacting(other, assumed.vehicles, 0))
        plan = braking(ego, brakes[0])._replace(accel=accel, ticks=ticks)
        return can_yield(table.rows, zone, plan, braking(other, brakes[2]), False)

    if ego_leads:
        safe = rss_distance(speeds[0], 10.0, speeds[1], accel, ticks / 10, brakes[1])
    else:
        safe = rss_distance(speeds[1], brakes[2], speeds[0], accel, ticks / 10, brakes[0])
    assert not is_safe(safe - 0.02)
    assert is_safe(safe + 2 * CELL_M + 0.6)


def slowing(start, first, brake, frames=200):
    """Speeds that fall to 0. They end with a move, or the vehicle would leave where it stops."""
    speeds = np.clip(start - brake * 0.1 * (np.arange(frames) - first), 0, start)
    return np.where(np.arange(frames) < frames - 20, speeds, start)


def turning():
    """It drives beside the ego, and turns into it at tick 20."""
    heading = np.where(np.arange(100) < 20, 0.0, -0.6)
    places = np.cumsum(0.5 * np.exp(1j * heading)) + 4j
    return straight() | {"x": places.real, "y": places.imag, "heading": heading}


ACROSS = {"heading": math.pi / 2}
# The ego keeps its speed. Each case has its speed, the other's track, and the tick of the breach.
# The last two lose the room to stop at 4 m/s²: 8 m at 8 m/s, and 4.5 m at 6 m/s.
BREACHES = {
    "start": (5, straight(x=-6, speed=12), 0),
    "entry": (5, straight(x=15.5, speed=0, first=20), 20),
    "path": (5, turning(), 20),
    "braking": (20, straight(x=24.5, speed=slowing(20, 10, 10), frames=200), 11),
    "acceleration": (5, straight(x=12, y=-5, speed=8 - slowing(8, 8, 9), frames=200, **ACROSS), 10),
    "following": (2, straight(x=-30, speed=8), 30),
    "giving_way": (1, straight(x=4, y=-30, speed=6, **ACROSS), 37),
}


class Unprotected(VelocityPlanner):
    """Claims a guarantee, and keeps its speed whatever happens."""

    guarantee = Guarantee(max_accel_mps2=3, max_brake_mps2=4, min_brake_mps2=4, reaction_s=0.5)

    def __init__(self):
        super().__init__([0], shield=None)


@pytest.mark.parametrize("assumption", ASSUMPTIONS)
def test_a_collision_names_the_assumption_the_vehicle_and_the_tick(assumption):
    speed, other, tick = BREACHES[assumption]
    recording = scene(straight(speed=speed, frames=200), straight(y=50), other)
    forecast = "heading" if assumption == "path" else "route"
    settings = {"traffic": "replay", "forecast": forecast}
    row = evaluate_driving([recording], always(0), Unprotected(), **settings).rows[0]
    assert (row["outcome"], row["broken_assumption"]) == ("collision", assumption)
    assert (row["broken_by"], row["broken_at_tick"]) == (3, pytest.approx(tick, abs=2))


@pytest.mark.parametrize("evaluate", [evaluate_driving, evaluate_shared])
def test_a_collision_that_the_ego_causes_is_unexplained(evaluate):
    recording = scene(straight(), straight(x=30, speed=np.repeat([0, 5], 100), frames=200))
    metrics, rows, _ = evaluate([recording], always(0), Unprotected(), max_ticks=90)
    assert (rows[0]["broken_assumption"], rows[0]["broken_by"]) == ("unexplained", None)
    assert metrics["unexplained_collision_rate"] == 0.5


@pytest.mark.parametrize("forecast", ["route", "heading"])
def test_so_is_one_with_a_leader_who_breaks_an_assumption_to_no_effect(forecast):
    leader = straight(x=60, speed=1 + 0.21 * np.arange(100))  # it speeds away too fast, and weaves
    leader["y"] = 0.01 * np.sin(np.arange(100))
    recording, settings = (
        scene(straight(speed=18), leader),
        {"traffic": "replay", "forecast": forecast},
    )
    row = evaluate_driving([recording], always(0), Unprotected(), **settings).rows[0]
    assert row["broken_assumption"] == "unexplained"


def test_a_breach_that_the_pair_got_over_explains_nothing():
    speeds = np.concatenate([np.full(10, 12), np.full(40, 11), slowing(11, 0, 2, 250)])
    leader = straight(x=30, speed=speeds, frames=300)  # it brakes too hard at tick 10
    recording = scene(straight(speed=8, frames=300), leader)
    row = evaluate_driving([recording], always(0), Unprotected(), traffic="replay").rows[0]
    assert row["broken_assumption"] == "unexplained"


@pytest.mark.parametrize("forecast", ["route", "heading"])
def test_a_guaranteed_driver_has_no_unexplained_collision(roundabout, forecast):
    planner = VelocityPlanner(shield=None, guarantee=Guarantee())
    settings = {"traffic": "replay", "forecast": forecast}
    metrics = evaluate_driving([roundabout], ShieldedCruise(planner, 12), planner, **settings)[0]
    assert metrics["collision_rate"] > 0.04
    assert metrics["unexplained_collision_rate"] == 0


def test_breaches_are_counted_once_a_vehicle_and_only_towards_an_ego_that_it_can_meet():
    jerky = {"speed": np.tile([5, 5.5], 50)}
    recording = scene(straight(), straight(x=30, **jerky), straight(y=20, **jerky), straight(x=-30))
    env, monitor = DrivingBatch([recording], traffic="replay"), Monitor(Guarantee(), 1)
    env.reset(ROW, [0], [{"ego": 0}])
    for _ in range(20):
        monitor.watch(env.snapshot(ROW), ROW)
        env.step(ROW, np.zeros(1))
    assert monitor.encounters.tolist() == [2]
    assert dict(zip(ASSUMPTIONS, monitor.breaches[0], strict=True)) == {
        name: name == "acceleration" for name in ASSUMPTIONS
    }
