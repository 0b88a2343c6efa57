import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import evaluate_driving
from hrl.driving.recordings.loading import as_recordings
from hrl.driving.recordings.scenarios import find_scenarios
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.errors import InputError
from tests.scenario_files import drive, segment, write_argoverse

CAR = {8: ("vehicle", drive((5, 0), (8, 0)))}
LANES = [
    segment(1, (0, 0), (50, 0), left_neighbor_id=2, right_neighbor_id=4, successors=[99]),
    segment(2, (0, 3.5), (50, 3.5), left_neighbor_id=3, right_neighbor_id=1),
    segment(3, (50, 7), (0, 7), left_neighbor_id=2, right_neighbor_id=98),
    segment(4, (0, -3.5), (50, -3.5), lane_type="BIKE", left_neighbor_id=1),
    segment(5, (50, 0), (90, 0), lane_type="BUS", predecessors=[1, 97]),
]
AREA = [(0, -6), (90, -6), (90, 10), (0, 10)]


@pytest.mark.parametrize(
    ("mark", "may_change"),
    [
        *[(mark, True) for mark in ("DASHED_WHITE", "DASH_SOLID_WHITE", "NONE")],
        *[(mark, False) for mark in ("SOLID_WHITE", "SOLID_DASH_WHITE", "DOUBLE_SOLID_WHITE")],
    ],
)
def test_the_map_links_lanes_for_cars_that_run_the_same_way(tmp_path, mark, may_change):
    write_argoverse(
        tmp_path, 0, CAR, [LANES[0] | {"left_lane_mark_type": mark}, *LANES[1:]], [AREA]
    )
    graph = LaneGraph(as_recordings(tmp_path)[0].road_map)
    assert [one.rules.id for one in graph.lanelets] == ["1", "2", "3", "5"]
    assert graph.successors == [[3], [], [], []]
    assert graph.neighbours.tolist() == [[1, -1], [-1, 0], [-1, -1], [-1, -1]]
    assert graph.may_change[:2].tolist() == [[may_change, False], [False, True]]
    assert graph.road.area == pytest.approx(90 * 16)


def test_scenarios_are_numbered_by_their_names_and_need_no_map(tmp_path):
    last, first = write_argoverse(tmp_path, 9, CAR), write_argoverse(tmp_path, 3, CAR, LANES)
    named = [(one.number, one.location, one.road_map is None) for one in as_recordings(tmp_path)]
    assert named == [(0, first.stem, False), (1, last.stem, True)]
    assert find_scenarios(first) == find_scenarios(first.parent) == find_scenarios(tmp_path)[:1]


def test_the_recording_car_is_moved_from_its_rear_axle_to_its_centre(tmp_path):
    (one,) = as_recordings(
        write_argoverse(tmp_path, 0, CAR | {"AV": ("vehicle", drive((0, 9), (0, 5)))})
    )
    np.testing.assert_allclose(one.y[one.offsets[:-1]], [0, 10.4])


def test_doubles_and_what_stands_in_a_humans_way_are_left_out(tmp_path):
    tracks = CAR | {
        1: ("pedestrian", drive((5.5, 0.3), (8, 0), range(20, 40))),  # its driver
        2: ("vehicle", drive((6, 0), (8, 0), range(50, 60))),  # itself once more
        3: ("vehicle", drive((40, -1.7), (0, 0))),  # narrower than guessed
        4: ("vehicle", drive((50, -2), (0, 0))),
        5: ("static", drive((50, -2.2), (0, 0), range(30))),
        6: ("vehicle", drive((54, -2), (0, 0))),  # which only touches another that stands
        7: ("background", drive((20, 0), (0, 0), range(60, 70))),  # after the car has passed
    }
    (one,) = as_recordings(write_argoverse(tmp_path, 0, tracks))
    assert one.track_ids.tolist() == [4, 6, 7, 8]
    np.testing.assert_allclose(one.x[one.offsets[:-1]], [50, 54, 20, 5])
    assert [row["outcome"] for row in evaluate_driving([one], "expert").rows] == ["arrived"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    file = write_argoverse(tmp_path_factory.mktemp("argoverse"), 0, CAR, LANES, [AREA])
    return {one: one.read_bytes() for one in find_scenarios(file)[0].files}


def read_changed(stored, which, change):
    for number, (file, content) in enumerate(stored.items()):
        file.write_bytes(change(content) if number == which else content)
    return as_recordings(file.parent)


@settings(max_examples=40)
@given(st.integers(0, 1), st.floats(0, 0.999))
def test_a_truncated_file_is_named(stored, which, share):
    with pytest.raises(InputError, match=list(stored)[which].name):
        read_changed(stored, which, lambda data: data[: int(share * len(data))])


@given(st.integers(0, 1), st.floats(0, 0.999), st.integers(1, 255))
def test_a_file_with_a_flipped_byte_is_read_or_refused(stored, which, share, bits):
    def flip(data):
        place = int(share * len(data))
        return data[:place] + bytes([data[place] ^ bits]) + data[place + 1 :]

    with suppress(InputError):
        read_changed(stored, which, flip)


@given(st.sampled_from(sorted(LANES[0])), st.sampled_from([None, 7, "x", [], [[]], {}, [{"x": 1}]]))
def test_a_map_with_a_wrong_entry_is_read_or_refused(stored, key, value):
    def change(data):
        archive = json.loads(data)
        archive["lane_segments"]["1"][key] = value
        return json.dumps(archive).encode()

    with suppress(InputError):
        read_changed(stored, 1, change)


def test_the_real_scenarios_have_their_maps(data):
    recordings = as_recordings(data / "formats/argoverse2_scenarios")
    assert [(len(one.road_map.lanelets), one.ticks) for one in recordings] == [(18, 110), (55, 110)]
