import dataclasses
import pickle

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving.recordings import (
    find_map,
    find_track_files,
    read_map,
    read_table,
    read_tracks,
    synthetic_roundabout,
)
from hrl.driving.roads.road_map import RoadMap, distances_to_map
from hrl.driving.scoring.public import evaluate_driving
from hrl.errors import InputError
from tests.toys import scene, straight, table_of

MAP = """<osm>
<node id="1" {0}="0" {1}="0"/><node id="2" {0}="{2}" {1}="0"/>
<node id="3" {0}="{2}" {1}="{2}"/><node id="4" {0}="0" {1}="{2}"/>
<way id="5"><nd ref="1"/><nd ref="2"/><tag k="type" v="curbstone"/></way>
<way id="6"><nd ref="3"/><nd ref="4"/></way>
<relation id="7"><member ref="5" role="left"/><member ref="6" role="right"/>
<tag k="type" v="lanelet"/></relation></osm>"""


@settings(max_examples=15)
@given(st.integers(0, 999), st.permutations(range(9)))
def test_a_file_reads_back_in_any_order_of_rows_and_columns(tmp_path_factory, seed, columns):
    recording = synthetic_roundabout(seed, seconds=10)
    file = tmp_path_factory.mktemp("tracks") / "vehicle_tracks_012.csv"
    table_of(recording).iloc[:, list(columns)].sample(frac=1, random_state=seed).to_csv(file)
    read = read_tracks(file)
    assert (read.number, read.location) == (12, file.parent.name)
    of_tracks = "track_ids", "first_frame", "offsets", "length", "width"
    for name in (*of_tracks, "x", "y", "heading", "speed"):
        np.testing.assert_allclose(getattr(read, name), getattr(recording, name))


def test_a_recording_is_immutable(roundabout):
    with pytest.raises(ValueError, match="read-only"):
        roundabout.x[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        roundabout.number = 3


def test_files_and_the_map_are_found_in_the_data_sets_layout(tmp_path):
    location = tmp_path / "recorded_trackfiles" / "Town"
    names = ["vehicle_tracks_000.csv", "vehicle_tracks_014.csv", "pedestrian_tracks_000.csv"]
    for file in [*(location / name for name in names), tmp_path / "maps" / "Town.osm"]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert find_track_files(location) == {0: location / names[0], 14: location / names[1]}
    assert find_map(location) == find_map(location / names[0]) == tmp_path / "maps" / "Town.osm"
    with pytest.raises(InputError, match=r"name one location, such as .*Town"):
        find_track_files(location.parent)


@pytest.mark.parametrize(
    ("fill", "size"),
    # A thousandth of a degree at the equator, times UTM's scale of 1.00098 at 3° off its meridian.
    [(("x", "y", 5), (5, 5)), (("lon", "lat", 0.001), (111.319 * 1.00098, 110.574 * 1.00098))],
)
def test_a_map_is_read_in_metres_whichever_way_its_borders_run(tmp_path, fill, size):
    (tmp_path / "map.osm").write_text(MAP.format(*fill))
    road = read_map(tmp_path / "map.osm")
    assert road.kinds.tolist() == ["curbstone", ""]
    np.testing.assert_allclose(
        road.outline(0), np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size, atol=0.01
    )


@pytest.mark.parametrize(
    "text",
    [
        *("<osm", "<osm/>", MAP.format("x", "y", 1).replace('ref="4"', 'ref="9"')),
        *(MAP.format("x", "y", 1e9), MAP.format("lon", "lat", 999)),
        MAP.format("x", "y", 5).replace('role="right"', 'role="left"'),
        MAP.format("x", "y", 5).replace('<member ref="6" role="right"/>', ""),
        '<?xml version="1.0" encoding="nothing"?><osm/>',
        '<!DOCTYPE osm [<!ENTITY five "5">]>' + MAP.format("x", "y", "&five;"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, text):
    (tmp_path / "map.osm").write_text(text)
    with pytest.raises(InputError, match=r"map\.osm"):
        read_map(tmp_path / "map.osm")


@pytest.mark.parametrize("mark", ["action='delete'", "visible='false'"])
def test_deleted_elements_of_a_map_are_skipped(tmp_path, mark):
    deleted = f"""<node id="8" {mark}/><node id="1" x="7" y="7" {mark}/>
    <way id="9" {mark}><nd ref="1"/><nd ref="99"/></way>
    <relation id="10" {mark}><member ref="5" role="left"/><member ref="6" role="right"/>
    <tag k="type" v="lanelet"/></relation>
    <relation id="11"><member ref="5" role="left"/><member ref="9" role="right"/>
    <tag k="type" v="lanelet"/></relation>"""
    text = MAP.format("x", "y", 5).replace("<osm>", f"<osm>{deleted}")
    text = text.replace('<nd ref="4"/>', '<nd ref="8"/><nd ref="4"/>')
    text = text.replace('<member ref="6"', '<member ref="9" role="right"/><member ref="6"')
    (tmp_path / "map.osm").write_text(text)
    road = read_map(tmp_path / "map.osm")
    assert road.points.tolist() == [[0, 0], [5, 0], [5, 5], [0, 5]]
    assert road.lanelets.tolist() == [[0, 1]]


@settings(max_examples=30)
@given(st.permutations(range(4)), st.lists(st.sampled_from([1, -1]), min_size=4, max_size=4))
def test_a_split_border_is_joined_in_any_order_and_direction(tmp_path_factory, order, directions):
    border = [[10 * n, n * n / 8] for n in range(9)]
    text = "".join(
        f'<node id="{n}" x="{x}" y="{y}"/>' for n, (x, y) in enumerate([*border, (0, -4), (80, -4)])
    )
    ways = [range(2 * n, 2 * n + 3)[::step] for n, step in enumerate(directions)]
    for number, nodes in enumerate([*ways, (9, 10)]):
        text += f'<way id="{number}">' + "".join(f'<nd ref="{n}"/>' for n in nodes) + "</way>"
    text += '<relation id="0"><tag k="type" v="lanelet"/><member ref="4" role="right"/>'
    text += "".join(f'<member ref="{n}" role="left"/>' for n in order)
    file = tmp_path_factory.mktemp("split") / "map.osm"
    file.write_text(f"<osm>{text}</relation></osm>")
    road = read_map(file)
    assert road.line(road.lanelets[0, 0]).tolist() == border[:: directions[order[0]]]
    assert shapely.Polygon(road.outline(0)).is_valid
    file.write_text(f"<osm>{text}</relation></osm>".replace('<member ref="1" role="left"/>', ""))
    road = read_map(file)
    bridged = border[:3] + border[4:]
    assert road.line(road.lanelets[0, 0]).tolist() in (bridged, bridged[::-1])


@pytest.mark.parametrize(("y", "off"), [(50, None), (-0.5, None), (-8, "8 m"), (9100, "9 km")])
def test_a_map_that_is_not_under_the_tracks_is_noticed(tmp_path, y, off):
    (tmp_path / "map.osm").write_text(MAP.format("x", "y", 100))
    parked = straight(y=-30, speed=0, frames=900)
    table_of(scene(straight(x=10, y=y), parked)).to_csv(tmp_path / "tracks.csv")
    notes = read_table(tmp_path / "tracks.csv", read_map(tmp_path / "map.osm"), strict=False).notes
    assert notes.counts["map_off_tracks"] == bool(off)
    assert (
        not off or f"100% of their positions are off it, typically by {off}" in notes.warnings()[0]
    )


def test_a_map_that_is_only_too_small_is_accepted_and_one_that_misses_a_lane_is_not(tmp_path):
    (tmp_path / "map.osm").write_text(MAP.format("x", "y", 100))
    file, road = tmp_path / "tracks.csv", read_map(tmp_path / "map.osm")
    table_of(scene(straight(x=-25, y=50, speed=10, frames=150))).to_csv(file)
    assert "go on beyond the map" in read_table(file, road).notes.warnings()[0]
    table_of(scene(*(straight(x=10, y=y) for y in (-4, 2, 6)))).to_csv(file)
    with pytest.raises(InputError, match="the map does not lie under the tracks"):
        read_table(file, road)


def test_the_map_of_another_real_location_is_noticed(ft):
    for file in find_map(ft).parent.glob("*.osm"):
        notes = read_table(find_track_files(ft)[21], read_map(file), strict=False).notes
        assert notes.counts["map_off_tracks"] == (file.stem != ft.name)


def test_the_two_forms_of_a_real_map_agree(data):
    file = data / "formats/interaction_v1.2/maps/DR_USA_Intersection_GL.osm"
    degrees, metres = read_map(file), read_map(file.with_suffix(".osm_xy"))
    assert np.linalg.norm(degrees.points - metres.points, axis=1).max() < 0.01


def share_on_the_road(recording):
    road = recording.road_map
    lanelets = [shapely.Polygon(road.outline(n)).buffer(0.3) for n in range(len(road.lanelets))]
    return shapely.contains_xy(shapely.union_all(lanelets), recording.x, recording.y).mean()


def test_real_vehicles_drive_on_their_map(ft):
    recording = read_tracks(find_track_files(ft)[4], read_map(find_map(ft)))
    assert len(recording) == 167
    assert share_on_the_road(recording) > 0.99


@settings(max_examples=12)
@given(st.integers(0, 2**31))
def test_synthetic_drivers_never_collide(seed):
    recording = synthetic_roundabout(seed, seconds=100)
    metrics, _, _ = evaluate_driving([recording], "expert", traffic="replay")
    assert metrics["arrival_rate"] == metrics["success_rate"] == 1


def test_synthetic_drivers_differ_yield_and_slow_for_curves():
    recording = synthetic_roundabout(0)
    speeds = [recording.speed[recording.rows(track)] for track in range(len(recording))]
    assert np.std([speed.max() for speed in speeds]) > 0.4
    assert 0.1 < np.mean([speed.min() < 1 for speed in speeds]) < 0.7
    on_the_ring = np.hypot(recording.x, recording.y) < 16.1
    assert recording.speed[on_the_ring].max() < 7.2 < 9 < recording.speed.max()
    assert share_on_the_road(recording) > 0.99


@pytest.mark.parametrize("seconds", [1e12, 1e308])
def test_a_synthetic_scene_beyond_the_memory_is_refused(seconds):
    with pytest.raises(InputError, match=r"seconds=.* memory"):
        synthetic_roundabout(seconds=seconds)


def test_the_synthetic_scene_follows_from_its_seed():
    first, again, other = (synthetic_roundabout(seed, 20).x for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_distance_to_a_map_is_to_its_road_or_its_nearest_line():
    lines = [[(0, 0), (10, 0)], [(0, 4), (10, 4)], [(50, 50)]]
    road = RoadMap.from_lines([np.array(one, float) for one in lines], [""] * 3, [(0, 1), (2, 2)])
    positions = np.array([(5, 1), (5, 7), (13, -4), (11, 2), (50, 52)], float)
    assert distances_to_map(road, positions) == pytest.approx([0, 3, 5, 1, 2])


def test_pickles_find_the_road_map_in_the_module_of_the_recording():
    assert pickle.loads(b"chrl.driving.recordings.recording\nRoadMap\n.") is RoadMap
