"""Conflict zones against Shapely, and safe distances against `ad-rss`."""

import math
from operator import attrgetter

import numba
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import DrivingBatch
from hrl.driving.kinematics.motion import pose_ahead
from hrl.driving.recordings import Recording
from hrl.driving.safety.assumptions import Assumptions
from hrl.driving.safety.room import braking, can_yield, has_room, reacting
from hrl.driving.safety.zones import CELL_M, ZoneTable, table_for, zones_of
from planners import Guarantee
from tests.planners.test_shield_promise import traffic
from tests.toys import scene, straight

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


def bending(start, heading, speed, *pieces):
    """The rows of a car that drives each piece: so many metres, turning left by so many radians."""
    steps = [round(metres / speed * 10) for metres, _ in pieces]
    turns = np.repeat([turn / n for (_, turn), n in zip(pieces, steps, strict=True)], steps)
    angle = heading + np.append(0, turns.cumsum())
    places = start + np.append(0, np.cumsum(speed / 10 * np.exp(0.5j * (angle[1:] + angle[:-1]))))
    columns = {"x": places.real, "y": places.imag, "heading": angle}
    return straight(speed=speed, frames=len(angle)) | columns


def test_each_pass_of_a_path_over_the_same_cells_is_a_zone_of_its_own():
    # It drives 70 m of the ego's lane, and after 177.1 m in all crosses it at x = 10.
    loop = (70, 0), (10 * math.pi, math.pi), (50, 0), (5 * math.pi, math.pi / 2), (30, 0)
    waypoints, (ego, other) = first_scene(scene(straight(frames=200), bending(0, 0, 1, *loop)))
    table = table_for(waypoints, 0.0)
    lane, crossing = zones_between(waypoints, ego, other, table)
    assert (crossing["first_cell"], crossing["cells"]) == pytest.approx((14, 12), abs=2)
    for zone, stretch in (lane, (6, 14)), (crossing, (174.1, 180.1)):
        row = table.rows[zone["first_row"] + 20 - zone["first_cell"]]
        assert (row["entry"], row["exit"]) == pytest.approx(stretch, abs=1.1)


def test_cells_that_the_ego_has_left_do_not_count():
    oncoming = straight(x=60, heading=math.pi, frames=121)
    waypoints, pair = first_scene(scene(straight(frames=200), oncoming))
    ego, other = pair = pair.copy()
    table = table_for(waypoints, 0.0)
    (zone,) = zones_between(waypoints, ego, other, table)
    for other_x, has_passed in (24, True), (28, False):
        pair["s"] = 30, 60 - other_x
        assert can_yield(table.rows, zone, braking(ego, 3), braking(other, 8), False) == has_passed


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
    speeds=st.tuples(*[st.floats(0, 40, allow_subnormal=False)] * 2),  # ad-rss refuses those
    brakes=st.tuples(st.floats(3, 6), st.floats(3, 6), st.floats(6, 10)),
    accel=st.floats(0, 4, allow_subnormal=False),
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
