import math
import pickle
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import evaluate_steering
from hrl.driving.recordings.loading import as_recordings
from hrl.driving.recordings.scenarios import find_scenarios, read_scenario
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.signals import AMBER, FLASHING_RED, GREEN, OFF, RED
from hrl.errors import InputError
from tests import scenario_files as files
from tests.scenario_files import (
    drive,
    lane,
    line,
    neighbour,
    road_edge,
    scenario,
    track,
    write_waymo,
)

pytest.importorskip("google_crc32c")
CAR = track(1, drive((5, 0), (8, 0), range(6)))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("waymo") / "training.tfrecord-00000-of-01000"


@pytest.fixture(scope="module")
def read(file):
    return lambda *fields: as_recordings(write_waymo(file, scenario("id", *fields)))[0]


def pieces(graph, lane_id):
    """The lanelets of a lane, with the x at which each begins and ends."""
    return {
        n: tuple(one.centre[[0, -1], 0].round(2))
        for n, one in enumerate(graph.lanelets)
        if one.rules.id == str(lane_id)
    }


def test_a_folder_gives_the_scenarios_of_its_files_in_order(tmp_path):
    write_waymo(tmp_path / "a.tfrecord-00001-of-00002", scenario("third", CAR))
    first = scenario("first", CAR)
    write_waymo(tmp_path / "a.tfrecord-00000-of-00002", first, scenario("second", CAR))
    (tmp_path / "a.tfrecord-00002-of-00002_.gstmp").write_text("half a download")
    found = pickle.loads(pickle.dumps(find_scenarios(tmp_path)))
    assert [one.offset for one in found] == [0, len(first) + 16, 0]
    named = [(one.number, one.location, one.road_map) for one in as_recordings(tmp_path)]
    assert named == [(0, "first", None), (1, "second", None), (2, "third", None)]
    assert find_scenarios(tmp_path / "absent") == find_scenarios(tmp_path.parent / "a.csv") == []


def test_short_gaps_are_bridged_and_long_ones_begin_a_track(read):
    one = read(track(7, drive((0, 1, 2), (10, 0, 1), [*range(3, 10), *range(20, 30), 41, 42])))
    assert (one.track_ids.tolist(), one.first_frame.tolist()) == ([7, 8], [3, 41])
    steps = np.array([*range(3, 30), 41, 42])
    np.testing.assert_allclose([one.x, one.z, one.speed], [steps, 2 + steps / 10, 10 + 0 * steps])


def test_sizes_are_medians_and_only_vehicles_that_move_are_egos(read):
    rng = np.random.default_rng(0)
    car, parked = drive((0, 0), (8, 0)), drive((9, 9), (0, 0))
    car[0] |= {"length": 9.0, "width": 0.5}
    for state in parked.values():
        state |= {"x": 9 + rng.normal(0, 0.2), "vx": rng.normal(0, 0.3), "vy": rng.normal(0, 0.3)}
    others = [track(kind + 3, drive((0, 5 * kind), (1, 0)), kind) for kind in (2, 3, 4)]
    creeping, seen_once = drive((0, 30), (0.2, 0)), drive((0, 40), (3, 0), [4])
    one = read(*map(track, range(1, 5), (car, parked, creeping, seen_once)), *others, track(9, {}))
    assert (one.length[0], one.width[0]) == (4, 2)
    assert (one.vehicles.tolist(), one.egos.tolist(), len(one)) == ([0, 1, 2, 3], [0, 2], 7)
    assert np.ptp(one.x[one.rows(1)]) == one.speed[one.rows(1)].max() == 0
    assert one.x[one.rows(1)][0] == pytest.approx(9, abs=0.1)
    assert one.speed[one.rows(3)].tolist() == [3]


def test_lanes_are_cut_where_a_neighbour_or_a_solid_line_begins(read):
    marks = [(0, 120, files.BROKEN), (120, 200, files.SOLID)]
    whole, early, late = (0, 200), (0, 60), (60, 200)
    right = [neighbour(3, early, early), neighbour(4, late, (0, 140))]
    graph = LaneGraph(
        read(
            CAR,
            lane(1, line((0, 3), (100, 3)), right=[neighbour(2, whole, whole, marks)]),
            lane(2, line((0, 0), (100, 0)), left=[neighbour(1, whole, whole, marks)], right=right),
            lane(3, line((0, -3), (30, -3)), [4], left=[neighbour(2, early, early)]),
            lane(4, line((30, -3), (100, -3)), left=[neighbour(2, (0, 140), late)]),
        ).road_map
    )
    rows = [pieces(graph, 1), pieces(graph, 2), pieces(graph, 3) | pieces(graph, 4)]
    assert [list(row.values()) for row in rows] == [[(0, 30), (30, 60), (60, 100)]] * 3
    left, middle, right = map(list, rows)
    assert graph.neighbours[middle].T.tolist() == [left, right]
    assert graph.may_change[middle].T.tolist() == [[True, True, False], [True] * 3]
    assert graph.may_change[left].T.tolist() == [[False] * 3, [True, True, False]]
    assert [graph.successors[n] for n in right] == [[right[1]], [right[2]], []]
    assert graph.lanelets[middle[0]].left[:, 1] == pytest.approx(1.5)


def test_forks_and_bicycle_lanes_are_no_neighbours_and_links_may_leave_the_file(read):
    graph = LaneGraph(
        read(
            CAR,
            lane(1, line((0, 0), (20, 0)), [5, 99], [98], [neighbour(2, (0, 20), (0, 20))], mph=0),
            lane(2, line((0, 0), (20, 3)), [4], right=[neighbour(97, (0, 40), (0, 40))]),
            lane(3, line((20, -2.5), (40, -2.5)), bikes=True),
            lane(4, line((20, 0), (40, 0)), right=[neighbour(3, (0, 40), (0, 40))], mph=45),
            lane(5, [(20, 0, 0)], [4]),
        ).road_map
    )
    assert [one.rules.id for one in graph.lanelets] == ["1", "2", "4"]
    assert (graph.successors, graph.neighbours.max()) == ([[2], [], []], -1)
    limits = [one.rules.speed_limit_mps * 3.6 for one in graph.lanelets]
    assert limits == pytest.approx([50, 40.2336, 72.42048])


@pytest.mark.parametrize(("signed", "stops"), [([2, 3], {"1": 20}), ([2], {"2": 21}), ([1], {})])
def test_a_stop_sign_stops_only_those_who_enter_its_lanes(read, signed, stops):
    lanes = lane(2, line((20, 0), (40, 0))), lane(3, line((20, 0), (30, -10)))
    sign = files.stop_sign(4, [*signed, 99], (21, -3, 0))
    graph = LaneGraph(read(CAR, lane(1, line((0, 0), (20, 0)), [2, 3]), *lanes, sign).road_map)
    stopping = [one for one in graph.lanelets if one.rules.must_stop]
    assert {one.rules.id: one.centre[-1, 0] for one in stopping} == pytest.approx(stops)
    for one in stopping:
        np.testing.assert_allclose(one.stop_line, [(stops[one.rules.id], y) for y in (1.8, -1.8)])


def test_signals_show_their_colours_at_a_line_across_the_lane(read):
    steps = [files.signals((1, state, (12, 0, 0)), (99, 4, (0, 0, 0))) for state in range(9)]
    one = read(CAR, lane(1, line((0, 0), (20, 0))), files.signals(), *steps)
    ((name, lanelets, stop_line),) = one.road_map.lights
    assert (name, lanelets, one.road_map.kinds[stop_line]) == ("1", (0,), "stop_line")
    np.testing.assert_allclose(one.road_map.line(stop_line), [(12, 1.8), (12, -1.8)])
    expected = [OFF, OFF, *[RED, AMBER, GREEN] * 2, FLASHING_RED, OFF, OFF]
    assert one.signals.at(np.arange(11), 0).tolist() == expected


def test_the_road_reaches_its_edges_and_driveways_but_not_into_islands(file):
    island = [(40, 5.5, 0), (40, 6, 0), (44, 6, 0), (44, 5.5, 0), (40, 5.5, 0)]
    way = files.driveway(8, [(70, -3, 0), (70, -9, 0), (74, -9, 0), (74, -3, 0)])
    (one,) = as_recordings(write_waymo(file, files.two_lanes("id", 8, road_edge(7, island), way)))
    graph = LaneGraph(one.road_map)
    assert graph.road.area == pytest.approx(100 * 9.5 - 2 + 24, abs=0.5)
    places = np.array([(50, -2.9), (50, -4), (20, 7), (42, 5.75), (72, -8)])
    assert graph.outside_m(places) == pytest.approx([0, 1, 0.5, 0.25, 0], abs=0.01)
    assert len(one.road_map.points) < 80
    assert [row["outcome"] for row in evaluate_steering(file, "expert").rows] == ["arrived"] * 2


def test_both_roads_of_a_bridge_are_whole_and_keep_their_heights(file):
    road_map = as_recordings(write_waymo(file, files.bridge()))[0].road_map
    assert LaneGraph(road_map).road.area == pytest.approx(2 * 800 - 64, rel=0.01)
    assert road_map.heights[road_map.offsets[road_map.lanelets]].tolist() == [[0, 0], [6, 6]]


def test_a_bend_is_simplified_by_a_few_centimetres(read):
    arc = [(20 * math.cos(a), 20 * math.sin(a), 0) for a in np.linspace(0, 3, 121)]
    (one,) = LaneGraph(read(CAR, lane(1, arc)).road_map).lanelets
    assert len(one.left) < 40
    for border, radius in (one.left, 18.2), (one.right, 21.8):
        assert np.hypot(*(border[1:] + border[:-1]).T / 2) == pytest.approx(radius, abs=0.05)


SMALL = scenario(
    "small",
    CAR,
    lane(1, line((0, 0), (20, 0), 10), [3], left=[neighbour(2, (0, 2), (0, 1), [(0, 1, 2)])]),
    lane(2, line((0, 3), (20, 3), 20)),
    lane(3, line((20, 0), (30, 0), 10)),
    road_edge(4, line((0, -3), (30, -3), 15)),
    road_edge(5, line((30, 6), (0, 6), 15)),
    files.stop_sign(6, [3], (20, -3, 0)),
    files.signals((3, files.GO, (20, 0, 0))),
    steps=6,
)


@given(st.integers(0, 2 * len(SMALL) + 31).filter(lambda size: size != len(SMALL) + 16))
def test_a_truncated_file_is_refused_before_any_scenario_is_read(file, size):
    file.write_bytes(write_waymo(file, SMALL, SMALL).read_bytes()[:size])
    with pytest.raises(InputError, match=f"{file.name}: it is (cut off|empty)"):
        find_scenarios(file)


@given(st.integers(0, 2 * len(SMALL) + 31), st.integers(1, 255))
def test_any_flipped_byte_is_noticed(file, place, bits):
    data = bytearray(write_waymo(file, SMALL, SMALL).read_bytes())
    data[place] ^= bits
    file.write_bytes(data)
    with pytest.raises(InputError, match=f"{file.name}: the record at byte .* is damaged"):
        as_recordings(file)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200)
@given(st.dictionaries(st.integers(0, len(SMALL) - 1), st.integers(0, 255), min_size=1, max_size=3))
def test_any_content_under_a_right_checksum_is_read_or_refused(file, changes):
    write_waymo(file, bytes(changes.get(place, byte) for place, byte in enumerate(SMALL)))
    with suppress(InputError):
        as_recordings(file)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (files.message(1, files.message(1, files.message(1, b"state/current/x"))), "tf_example"),
        (b"something else", "no Scenario"),
        (scenario("id", track(1, {})), "no track with a valid state"),
        (scenario("id", CAR, step_s=0.5), "0.5 s apart"),
        (scenario("id", CAR, lane(1, [(0, 0, 0), (math.nan, 0, 0)])), "a point that is not within"),
        (scenario("id", CAR, lane(1, [(0, 0, 0), (1, 0)])), "a point without"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_of_something_else_is_named(file, record, words):
    with pytest.raises(InputError, match=f"{file.name}, the record at byte 0: .*{words}"):
        as_recordings(write_waymo(file, record))


def test_without_the_extra_the_message_names_it(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "google_crc32c", None)
    with pytest.raises(InputError, match=r"pip install '.\[waymo\]'"):
        as_recordings(write_waymo(file, SMALL))


def test_the_real_scenarios_have_what_waymo_says(data):
    tables = list(map(read_scenario, find_scenarios(data / "formats/waymo")))
    first, second = (table.recordings[0] for table in tables)
    assert (first.location, second.location) == ("637f20cafde22ff8", "ee519cf571686d19")
    assert [(table.tracks, table.recordings[0].ticks) for table in tables] == [(83, 91), (257, 91)]
    assert (len(first.vehicles), len(second.vehicles)) == (70, 189)
    assert (first.signals.states.shape, second.signals) == ((91, 12), None)
    assert len({one.id for one in second.road_map.rules}) == 114


def test_noisy_speeds_are_smoothed_and_the_positions_are_kept(read):
    truth = 10 - 0.1 * np.arange(60)
    noisy = truth + np.random.default_rng(0).normal(0, 0.3, 60)
    noisy[0] = 0  # as where a tracker has only just found it
    states = drive((0, 0), (7, 0), range(60))
    recording = read(track(1, {n: one | {"vx": noisy[n]} for n, one in states.items()}))
    assert recording.x == pytest.approx(0.7 * np.arange(60))
    assert recording.speed == pytest.approx(truth, abs=0.35)
    assert np.diff(recording.speed) * 10 == pytest.approx(-1, abs=0.7)
