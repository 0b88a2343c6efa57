"""The road that is made from highD's lane markings."""

from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import LaneGraph
from hrl.driving.recordings.marked_road import counts_from_first_marking, marked_road
from hrl.errors import InputError
from tests.toys import scene, straight

HEADER = "id,speedLimit,upperLaneMarkings,lowerLaneMarkings"


def road_by(folder, row, x=50, header=HEADER):
    (folder / "01_recordingMeta.csv").write_text(f"{header}\n{row}\n")
    return marked_road(folder / "01_tracks.csv", [scene(straight(x=x))])


@pytest.mark.parametrize(("limit", "mps"), [(-1, 130 / 3.6), (33.33, 33.33)])
def test_lanes_lie_between_the_markings_and_keep_to_the_right(tmp_path, limit, mps):
    graph = LaneGraph(road_by(tmp_path, f"1,{limit},8;12;16,20;24;28;32"))
    west, east = (500, -100), (-100, 500)
    lanes = (west, -14), (west, -10), (east, -22), (east, -26), (east, -30)
    expected = [[[x, y] for x in ends] for ends, y in lanes]
    assert [one.centre[[0, -1]].tolist() for one in graph.lanelets] == expected
    assert graph.neighbours.tolist() == [[-1, 1], [0, -1], [-1, 3], [2, 4], [3, -1]]
    assert (graph.may_change == (graph.neighbours >= 0)).all()
    assert graph.lanelets[0].rules.speed_limit_mps == pytest.approx(mps)


def test_equal_markings_give_equal_roads_unless_a_track_needs_more(tmp_path):
    near, other, far = (road_by(tmp_path, "1,-1,8;12,", x) for x in (-20, 300, 750))
    assert np.array_equal(near.points, other.points)
    assert far.points[:, 0].max() > 770


def test_a_public_map_is_told_by_its_first_marking(tmp_path):
    road_map = road_by(tmp_path, "1,-1,8;12,20;24")
    assert not counts_from_first_marking(road_map)
    assert counts_from_first_marking(replace(road_map, points=road_map.points + np.array([0, 8])))


def test_without_markings_there_is_no_road(tmp_path):
    assert marked_road(tmp_path / "01_tracks.csv", []) is None
    assert road_by(tmp_path, "1,25", header="id,frameRate") is None


@pytest.mark.parametrize("cell", ["8", "8;x", "8;inf", "8;8"])
def test_bad_markings_are_refused(tmp_path, cell):
    with pytest.raises(InputError, match="line 2: lowerLaneMarkings must be two or more"):
        road_by(tmp_path, f"1,-1,1;5,{cell}")
