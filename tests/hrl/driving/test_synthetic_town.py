"""The synthetic town, judged by Shapely from its recordings and their map."""

from itertools import combinations

import numpy as np
import pytest
import shapely

from hrl.driving import evaluate_steering
from hrl.driving.recordings import synthetic_town
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.signals import AMBER, GREEN, RED
from hrl.errors import InputError


@pytest.fixture(scope="module", params=range(4))
def town(request):
    return synthetic_town(request.param, 300)


def per_row(town, values):
    return np.repeat(values, np.diff(town.offsets))


def frames_of(town):
    return per_row(town, town.first_frame - town.offsets[:-1]) + np.arange(len(town.x))


def goes_on(town):
    """For each row but the last, whether the next is of the same track."""
    return np.diff(per_row(town, town.track_ids)) == 0


def on_body(town, forward, left):
    """A point of each row's vehicle, as a complex number. The arguments are shares of its size."""
    offset = per_row(town, forward * town.length + 1j * left * town.width)
    return town.x + 1j * town.y + offset * np.exp(1j * town.heading)


def overlaps(town):
    corners = np.column_stack([on_body(town, a / 2, a * b / 2) for a in (1, -1) for b in (1, -1)])
    corners += 1000 * frames_of(town)[:, None]  # each frame has a place of its own
    boxes = shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))
    one, other = shapely.STRtree(boxes).query(boxes, "intersects")
    return np.sum(one < other)


def past_lines(town):
    """For each light, its state at each row, and how far the front is past it in its lane."""
    front, frames = on_body(town, 0.5, 0), frames_of(town)
    for index, light in enumerate(town.road_map.lights):
        left, right = town.road_map.line(light.line) @ (1, 1j)
        ahead = 1j * (right - left) / abs(right - left)
        local = (front - (left + right) / 2) / ahead
        is_in_lane = (abs(local.imag) < 1.75) & (np.cos(town.heading - np.angle(ahead)) > 0.7)
        yield town.signals.at(frames, index), np.where(is_in_lane, local.real, np.nan)


def states_crossed(town):
    """What the light showed just before and just after each crossing, `(crossings, 2)`."""
    found = []
    for states, past in past_lines(town):
        rows = np.flatnonzero((past[:-1] <= 0) & (past[1:] > 0) & goes_on(town))
        found.append(np.column_stack([states[rows], states[rows + 1]]))
    return np.concatenate(found)


def test_no_boxes_overlap(town):
    assert overlaps(town) == 0


def test_fronts_cross_at_green_and_amber_but_never_at_red(town):
    crossed = states_crossed(town)
    assert len(town) < len(crossed) <= 3 * len(town)
    assert set(crossed.flat) == {GREEN, AMBER}


def test_vehicles_wait_at_red_about_a_metre_before_the_line(town):
    waits = [past[(states == RED) & (town.speed < 0.01)] for states, past in past_lines(town)]
    first_in_queue = np.concatenate([past[abs(past) < 5] for past in waits])
    assert len(first_in_queue) > 1000
    assert np.all(abs(first_in_queue + 1) < 0.6)


def test_nobody_stands_in_a_junction_or_where_vehicles_enter(town):
    is_standing, starts = town.speed < 0.5, town.offsets[:-1]
    for _, past in past_lines(town):
        assert not np.any(is_standing & (past > 0.5) & (past < 20))
    places = town.x + 1j * town.y
    assert abs(places[is_standing, None] - np.unique(places[starts])).min() > 20


def test_vehicles_enter_well_behind_the_one_before(town):
    places, frames = town.x + 1j * town.y, frames_of(town)
    for row in town.offsets[:-1]:
        same_way = (frames == frames[row]) & (np.cos(town.heading - town.heading[row]) > 0.9)
        assert np.sum(abs(places[same_way] - places[row]) < 30) == 1


def test_all_three_turns_occur(town):
    turned = [np.unwrap(town.heading[town.rows(track)]) for track in range(len(town))]
    assert {round((one[-1] - one[0]) / (np.pi / 2)) for one in turned} >= {-1, 1}
    assert any(np.ptp(one) < 0.01 for one in turned)


def test_traffic_is_moderate_and_smooth(town):
    assert 100 <= len(town) <= 150
    assert np.diff(town.offsets).max() <= 620
    accel = np.diff(town.speed)[goes_on(town)] / 0.1
    assert -3.5 < accel.min() < accel.max() < 2.5
    assert np.mean(accel < -3) < 0.001
    assert town.speed.max() < town.road_map.rules[0].speed_limit_mps


def test_speeds_and_headings_agree_with_the_positions(town):
    velocity = town.speed * np.exp(1j * town.heading)
    error = np.diff(town.x + 1j * town.y) / 0.1 - (velocity[:-1] + velocity[1:]) / 2
    assert abs(error[goes_on(town)]).max() < 0.1


def test_crossing_lights_are_apart_by_amber_and_all_red(town):
    states, pairs = town.signals.at(np.arange(300)[:, None], np.arange(16)), 0
    assert np.array_equal(states, town.signals.at(np.arange(600, 900)[:, None], np.arange(16)))
    assert np.all(np.sum(states == AMBER, axis=0) == 30)
    lines = [town.road_map.line(light.line) @ (1, 1j) for light in town.road_map.lights]
    for (i, one), (j, other) in combinations(enumerate(lines), 2):
        if abs(one[0] - other[0]) < 25 and abs((np.diff(one) / np.diff(other)).real) < 0.1:
            pairs += 1
            for ticks in (-20, 0, 20):
                assert np.all((states[:, i] == RED) | (np.roll(states[:, j], ticks) == RED))
    assert pairs == 16


def test_left_turns_yield_to_the_oncoming_ways_that_they_meet():
    graph = LaneGraph(synthetic_town(0, 1).road_map)
    yielding = np.flatnonzero(list(map(len, graph.yields_to)))
    assert len(yielding) == 16
    for own in yielding:
        ends = np.array([0, graph.lengths[own]])
        before, after = graph.directions(np.array([own, own]), ends) @ (1, 1j)
        assert after / before == pytest.approx(1j, abs=0.1)
        others = np.array(graph.yields_to[own])
        assert graph.directions(others, np.zeros(2)) @ (1, 1j) == pytest.approx(
            [-before] * 2, abs=0.2
        )
        assert np.all(shapely.area(shapely.intersection(graph.areas[own], graph.areas[others])) > 5)


def test_seed_and_number_determine_traffic_and_lights():
    one, same, *others = (synthetic_town(s, 40, n) for s, n in [(1, 2), (1, 2), (2, 2), (1, 3)])
    assert np.array_equal(one.x, same.x)
    assert np.array_equal(one.signals.states, same.signals.states)
    for other in others:
        assert other.road_map is one.road_map
        assert not np.array_equal(one.x, other.x)
        assert not np.array_equal(one.signals.states, other.signals.states)


def test_the_shortest_recording_has_a_vehicle():
    assert {len(synthetic_town(seed, 0.01)) for seed in range(30)} == {1}


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"seconds": 0}, {"seconds": 1e15}])
def test_arguments_out_of_range_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        synthetic_town(**wrong)


def test_the_expert_drives_every_vehicle_to_its_goal():
    town = synthetic_town(0, 100)
    result = evaluate_steering([town], "expert")
    assert len(result.episodes) == len(town)
    assert result.metrics["arrival_rate"] == 1
