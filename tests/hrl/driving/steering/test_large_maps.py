"""Lanes and routes on maps of any size, and tracks that reach beyond the map."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import SteeringBatch, Traffic, evaluate_steering
from hrl.driving.navigation.road import road_of as surveyed
from hrl.driving.recordings import RoadMap
from hrl.driving.roads.polylines import Polylines
from hrl.runtime.state import capture, revive
from planners import LaneFollower, LanePlanner
from tests.maps import ROW, left_turn, line, on, road_of, started, through, town

PLACES = st.tuples(st.integers(-400, 400), st.integers(-400, 400)).map(lambda p: np.divide(p, 8))
LINES = st.lists(st.lists(PLACES, min_size=2, max_size=12).map(np.array), min_size=1, max_size=3)


def follow(recording):
    planner = LanePlanner(smooth=False)
    return evaluate_steering([recording], LaneFollower(planner), planner)


@given(LINES, st.lists(PLACES, min_size=1, max_size=6).map(np.array))
def test_the_nearest_point_of_a_line_is_shapelys(lines, places):
    ours, which = Polylines.of(lines), np.full(len(places), len(lines) - 1)
    along, aside = ours.nearest(which, places)
    expected = shapely.distance(shapely.LineString(lines[-1]), shapely.points(places))
    assert np.abs(aside) == pytest.approx(expected, abs=1e-6)
    assert np.hypot(*(ours.at(which, along) - places).T) == pytest.approx(expected, abs=1e-6)


@given(LINES, PLACES, st.integers(0, 359))
def test_a_ray_meets_a_line_where_shapely_says(lines, place, degrees):
    place, angle = place + np.array([0.013, 0.031]), np.radians(degrees + 0.37)
    ahead = np.array([np.cos(angle), np.sin(angle)])
    met = shapely.LineString([place, place + 30 * ahead]) & shapely.LineString(lines[0])
    expected = 30 if met.is_empty else met.distance(shapely.Point(place))
    found = Polylines.of(lines).across(np.zeros(1, np.int64), np.array([[*place, *ahead]]), 30.0)
    assert found[0] == pytest.approx(expected, abs=1e-6)


def test_the_tables_grow_in_proportion_to_a_town():
    def bytes_per_lanelet(size):
        road = surveyed(town(size))
        tables = [*road.tables[:4], *road.tables.edges, *road.tables[5:]]
        return sum(one.nbytes for one in tables) / len(road.graph)

    assert bytes_per_lanelet(9) < 1.2 * bytes_per_lanelet(6) < 100_000


def test_a_long_slanting_road_has_cells_only_beside_it():
    tables = surveyed(road_of(line(0, 3500 + 3500j))).tables
    assert len(tables.edges.on_road) * 2**2 < 5000 * 100  # m², of the 12 km² around it


def test_a_chain_of_short_lanelets_is_one_lane():
    road = surveyed(road_of(*(line(x, x + 10) for x in range(0, 3000, 10))))
    assert road.router.chains == [list(range(300))]


@pytest.mark.parametrize(("block", "lanes", "jump_m"), [(60, 1, 0.5), (36, 1, 1.5), (120, 2, 5)])
def test_the_lane_follower_crosses_a_town_by_a_shortest_way(block, lanes, jump_m):
    """Its lanes are shorter than the trips, so each route goes over from one to the next."""
    road, half = town(6, block, lanes), block / 2
    assert surveyed(road).router.reach_m < 200
    edge, top = 4 * lanes + 4, 3j * block + 2j
    corner = left_turn(5 * block - edge - 2j, edge + 2)
    east = through(half - 2j, corner, 5 * block + 2 + (4 * block + half) * 1j)
    west = through(4 * block + half + top, left_turn(edge + top, edge + 2, -1), -2 + half * 1j)
    east, west = (one | {"frame": one["frame"] + 5000 * n} for n, one in enumerate((east, west)))
    planner = LanePlanner()
    test = evaluate_steering([on(road, east, west)], LaneFollower(planner), planner, max_ticks=3000)
    assert [row["outcome"] for row in test.rows] == ["arrived"] * 2
    for row, blocks in zip(test.rows, (9, 7), strict=True):  # a turn cuts off up to 7 m
        assert blocks * (block - 7) < row["distance_m"] < blocks * block
    for episode in test.episodes:  # the offset jumps where the lane is exchanged
        assert np.abs(np.diff(episode.trajectory.obs[:, 1])).max() < jump_m


def test_a_vehicle_in_a_town_is_expected_on_each_of_the_three_ways_through_a_junction():
    ego, other = through(20 - 2j, 50 - 2j), through(105 + 118j, 170 + 118j)
    seen = started(on(town(6), ego, other)).snapshot(ROW)
    forecasts = seen.forecasts[0, 1]
    ends = {
        tuple(seen.waypoints[seen.roads.lanes["start"][lane] + int(4 * (s + 30)), 2:].round())
        for lane, s in forecasts[forecasts["chance"] > 0][["lane", "s"]].tolist()
    }
    assert ends == {(1, 0), (0, 1), (0, -1)}


@pytest.mark.parametrize("aside", [0, 4])
def test_the_pull_towards_the_goal_keeps_within_a_narrow_place(aside):
    left = np.array([(0, 1.75), (60, 1.75), (66, 5), (120, 5)])
    road = RoadMap.from_lines([left, left * (1, -1)], ["curbstone"] * 2, [(0, 1)])
    test = follow(on(road, through(5, 62, 76 + aside * 1j)))
    drive = test.episodes[0].info["drive"]
    assert test.rows[0]["outcome"] == "arrived"
    assert np.abs(drive.y[drive.x < 60]).max() < 1.75 - 0.5


BEYOND = on(road_of(line(0, 100)), through(-30.25, 130), through(-20.25, 140))


@pytest.mark.parametrize("driver", ["expert", "follower"])
def test_of_a_track_beyond_the_map_the_part_on_it_is_driven(driver):
    test = follow(BEYOND) if driver == "follower" else evaluate_steering([BEYOND], "expert")
    assert test.metrics["egos_left_out"] == 0
    for episode, first_frame in zip(test.episodes, (61, 41), strict=True):
        drive = episode.info["drive"]
        assert (drive.x[0], episode.info["first_frame"]) == (pytest.approx(0.25), first_frame)
        assert drive.x[-1] > 97 or driver == "follower"
    assert test.metrics["ade_5s_m"] < 0.05 or driver == "follower"


def test_the_others_keep_their_whole_tracks():
    present = started(BEYOND).simulator.vehicles[0, :2]
    assert present["x"] == pytest.approx([0.25, 10.25])
    present = SteeringBatch([BEYOND])
    present.reset(ROW, [0], [{"ego": 1}])
    assert present.simulator.vehicles["x"][0, :2] == pytest.approx([0.25, -9.75])


def test_vehicles_that_share_a_scene_enter_at_the_maps_edge():
    env = Traffic([BEYOND])
    while not (entered := env.admit()):
        env.step({})
    assert env.snapshot("vehicle", entered["vehicle"][0]).ego["x"] == pytest.approx([0.25])


def test_with_whole_tracks_such_a_vehicle_is_left_out():
    recording = on(road_of(line(0, 100)), through(-30, 130), through(20, 90))
    test = evaluate_steering([replace(recording, whole_tracks=True)], "expert")
    assert (test.metrics["episodes"], test.metrics["egos_left_out"]) == (1, 1)


def test_a_stored_state_whose_lanes_had_other_numbers_finds_its_place_again():
    recording = on(town(3), through(80 + 58j, 122 + 58j, 122 + 100j))
    env = started(recording)
    for _ in range(20):
        env.step(ROW, np.zeros((1, 2)))
    state = revive(capture(env), started(recording))
    state._control._routes["lane"], state._control._sensed["path_start"] = 10**6, 7
    route = revive(capture(state), started(recording)).snapshot(ROW).route[0]
    assert route["lane"] == env.snapshot(ROW).route[0]["lane"]
    assert route["remaining_m"] == pytest.approx(22 + 5 * np.pi + 32, abs=3)
