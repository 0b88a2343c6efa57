"""Lanelet2 maps as other people make them, against what the `lanelet2` library reads for a car."""

import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pyproj
import pytest
import shapely

from hrl.driving import LaneGraph
from hrl.driving.recordings import RoadMap, read_map, read_tracks
from hrl.driving.roads.lanelets import directed_lanelets, successors_of
from hrl.errors import InputError
from tests.osm import Osm
from tests.toys import scene, straight, table_of

MAPS = {"mapping_example": (49, 8.4), "Town10HD": (0, 0), "autoware_sample_map": (35.9, 139.9)}


def directed(road_map):
    return [one for n in range(len(road_map.lanelets)) for one in directed_lanelets(road_map, n)]


def lanelets_of(road_map):
    return [one for one, _ in directed(road_map)]


def check_against_library(file, origin=(0, 0), *, sides=True):
    """Compare the lanelets for cars, their directions, links, neighbours, limits and lights."""
    ll = pytest.importorskip("lanelet2", reason="needs the extra `oracles`")
    their_map = ll.io.loadRobust(str(file), ll.projection.UtmProjector(ll.io.Origin(*origin)))[0]
    rules = ll.traffic_rules.create("de", "vehicle:car")
    routing, road_map = ll.routing.RoutingGraph(their_map, rules), read_map(file)
    found, keys = directed(road_map), []
    for one, _ in found:
        keys.append((int(one.rules.id), (int(one.rules.id), False) in keys))
    both_ways = (way for one in their_map.laneletLayer for way in (one, one.invert()))
    theirs = {(one.id, one.inverted()): one for one in both_ways if rules.canPass(one)}
    assert set(keys) == set(theirs)

    def numbers(lanelets):
        return sorted(keys.index((one.id, one.inverted())) for one in lanelets if one is not None)

    successors, graph = successors_of(road_map, found), sides and found and LaneGraph(road_map)
    for number, (ours, borders) in enumerate(found):
        other = theirs[keys[number]]
        assert [back for _, back in borders] == [
            other.leftBound.inverted(),
            other.rightBound.inverted(),
        ], keys[number]
        assert sorted(successors[number]) == numbers(routing.following(other))
        assert ours.rules.speed_limit_mps == pytest.approx(rules.speedLimit(other).speedLimitMPS)
        lights = [int(one.id) for one in road_map.lights if ours.index in one.lanelets]
        assert sorted(lights) == sorted(one.id for one in other.trafficLights())
        ways = (routing.left, routing.adjacentLeft), (routing.right, routing.adjacentRight)
        for side, (open_to, closed_to) in enumerate(ways if sides else ()):
            beside = numbers([open_to(other), closed_to(other)]) or [-1]
            assert [graph.neighbours[number, side]] == beside, keys[number]
            assert graph.may_change[number, side] == (open_to(other) is not None), keys[number]
    return road_map


@pytest.mark.parametrize(("name", "origin"), MAPS.items())
def test_published_maps_are_read_as_by_the_library(data, name, origin):
    check_against_library(data / f"maps/{name}.osm", origin)


def test_borders_of_any_shape_run_as_in_the_library(tmp_path):
    osm, rng = Osm(), np.random.default_rng(0)
    for _ in range(300):
        osm.lanelet(*(rng.uniform(0, 30, (rng.integers(n, 7), 2)) @ [1, 1j] for n in (1, 2)))
        osm.lanelet(*(rng.uniform(0, 30, (rng.integers(n, 7), 2)) @ [1, 1j] for n in (2, 1)))
    check_against_library(osm.write(tmp_path / "map.osm"), sides=False)


@pytest.mark.parametrize(("left_step", "right_step"), list(product((1, -1), repeat=2)))
def test_a_hooked_border_does_not_turn_a_lanelet_round(tmp_path, left_step, right_step):
    osm = Osm()
    osm.lanelet([30 + 4j, 29.7 + 3.9j, 60 + 4j][::left_step], [30, 60][::right_step])
    (one,) = lanelets_of(osm.read(tmp_path))
    assert one.centre[[0, -1]] == pytest.approx(np.array([[30, 2], [60, 2]]), abs=1e-3)


def test_the_outline_of_a_wide_and_short_lanelet_follows_its_direction(tmp_path):
    osm = Osm()
    osm.lanelet([4j, 2 + 6j, 2.1 + 12j], [1, 8, 9 + 13j, 0.5 + 14j][::-1])
    road_map = check_against_library(osm.write(tmp_path / "map.osm"))
    assert shapely.Polygon(road_map.outline(0)).is_valid


@pytest.mark.parametrize("step", [1, -1])
def test_a_turn_around_a_single_node_is_kept_and_linked(tmp_path, step):
    osm, arc = Osm(), -4j * np.exp(1j * np.linspace(0, np.pi / 2, 7))
    osm.lanelet([-20, 0], [-20 - 4j, -4j])
    osm.lanelet([0], arc[::step])
    osm.lanelet([0, 20j], [4, 4 + 20j])
    graph = LaneGraph(check_against_library(osm.write(tmp_path / "map.osm")))
    assert graph.successors == [[1], [2], []]
    assert graph.lanelets[1].centre @ [1, 1j] == pytest.approx(arc / 2, abs=1e-3)


def test_roads_that_pass_over_each_other_are_not_linked(tmp_path):
    osm = Osm()
    for height, start in product((0, 6), (0, 30)):
        osm.lane(start, start + 30, height=height)
    road_map = check_against_library(osm.write(tmp_path / "map.osm"))
    assert successors_of(road_map, directed(road_map)) == [[1], [], [3], []]
    assert road_map.heights.tolist() == [0] * 8 + [6] * 8


def test_stated_links_and_directions_are_kept():
    lines = [np.array([(0.0, y), (9.0, y)]) for y in (0, 4, 20, 24)]
    road_map = RoadMap.from_lines(lines, [""] * 4, [(0, 1), (2, 3)])
    assert lanelets_of(road_map)[0].centre[0, 0] == 9
    road_map = replace(road_map, links=np.array([[1, 0]]))
    assert lanelets_of(road_map)[0].centre[0, 0] == 0
    assert successors_of(road_map, directed(road_map)) == [[], [0]]


@pytest.mark.parametrize(
    "tags",
    [
        *("one_way:vehicle=no", "one_way:vehicle:car=false", "one_way:bicycle=no"),
        *("one_way=yes,one_way:vehicle=no", "one_way=no,one_way:vehicle=yes"),
        *("one_way:vehicle=yes,one_way:vehicle:car=no", "one_way:vehicle:bus=no", "one_way=0"),
        *("speed_limit:vehicle=20", "speed_limit=40,speed_limit:vehicle:car=20 mph"),
        *("speed_limit=80,speed_limit:vehicle:truck=60", "speed_limit=1e1", "speed_limit=20 m/h"),
        "speed_limit:vehicle=30,speed_limit:vehicle:car=20",
        *("participant:vehicle:car=yes", "participant:vehicle:bus=yes", "participant=yes"),
        *("participant:vehicle=yes,participant:vehicle:car=no", "participant:bicycle=no"),
        *("subtype=bus_lane", "subtype=bus_lane,participant:vehicle=1,speed_limit=30"),
        *("subtype=road_shoulder", "subtype=emergency_lane", "subtype=exit"),
    ],
)
def test_tags_for_one_kind_of_participant(tmp_path, tags):
    osm = Osm()
    osm.lane(0, 30, "one_way=no")
    osm.lane(30, 60, tags)
    check_against_library(osm.write(tmp_path / "map.osm"))


def test_lane_changes_by_every_mix_of_tags(tmp_path):
    osm, keys = Osm(), ("lane_change", "lane_change:left", "lane_change:right")
    choices = [("", f"{key}=yes", f"{key}=no") for key in keys]
    mixes = product(("dashed", "solid", "solid_dashed"), (1, -1), *choices)
    for number, (subtype, step, *tags) in enumerate(mixes):
        ends = np.array([0, 30]) + 20j * number
        line = osm.way(ends[::step], ",".join([f"type=line_thin,subtype={subtype}", *tags]))
        osm.lanelet(line, ends - 4j, "one_way=no")
        osm.lanelet(ends + 4j, line, "one_way=no")
    check_against_library(osm.write(tmp_path / "map.osm"))


@pytest.mark.parametrize(
    ("tags", "sign"),
    [
        ("", "de274-70"),
        ("sign_type=20 mph", None),
        ("sign_type=20", "de310"),
        ("dynamic=yes", "80"),
    ],
)
def test_a_speed_limit_element_overrides_the_tag(tmp_path, tags, sign):
    osm = Osm()
    element = osm.element(f"subtype=speed_limit,{tags}", refers=[osm.sign(sign)] if sign else [])
    osm.lane(0, 30, "speed_limit:vehicle=10", [element])
    check_against_library(osm.write(tmp_path / "map.osm"))


@pytest.mark.parametrize(
    ("sign", "tags", "kmh"),
    [("de274-70", "", 70), ("de274-70", "speed_limit=30", 30), ("de301", "", 50), ("206", "", 50)],
)
def test_a_speed_sign_counts_where_no_limit_is_stated(tmp_path, sign, tags, kmh):
    osm = Osm()
    osm.lane(0, 30, tags, [osm.element("subtype=traffic_sign", refers=osm.sign(sign))])
    (one,) = lanelets_of(osm.read(tmp_path))
    assert one.rules.speed_limit_mps == pytest.approx(kmh / 3.6)
    assert one.stop_line is None


@pytest.mark.parametrize("x", [25, None])
@pytest.mark.parametrize("sign", ["de206", "usR1-1", "stop_sign", "de205", "usR1-2"])
def test_stop_and_give_way_signs_hold_at_their_line_or_the_end(tmp_path, sign, x):
    osm = Osm()
    lines = [osm.way([x + 2j, x - 2j])] if x else []
    element = osm.element("subtype=traffic_sign", refers=osm.sign(sign), ref_line=lines)
    osm.lanelet([30 + 2j, 2j], [-2j, 30 - 2j], "one_way=no", [element])
    towards, away = lanelets_of(osm.read(tmp_path))
    assert towards.rules.must_stop == (sign not in ("de205", "usR1-2"))
    assert towards.stop_line @ [1, 1j] == pytest.approx((x or 30) + np.array([2j, -2j]), abs=1e-3)
    assert (away.rules.must_stop, away.stop_line) == (False, None)


@pytest.mark.parametrize("kind", ["stop_line", "arrow"])
def test_autowares_road_marking_may_be_a_line_to_wait_at(tmp_path, kind):
    osm = Osm()
    line = osm.way([9 + 2j, 9 - 2j], f"type={kind}")
    osm.lane(0, 30, "", [osm.element("subtype=road_marking", refers=line)])
    (one,) = lanelets_of(osm.read(tmp_path))
    assert (one.rules.must_stop, one.stop_line is not None) == (False, kind == "stop_line")


def write_local_map(file, has_degrees):
    """A lane from (500, 200) to (540, 200) in its tags, and 400 km and 5,000 km further in UTM."""
    utm, xml = pyproj.Proj(proj="utm", zone=32, ellps="WGS84"), ""
    for number, (y, x) in enumerate(product((202, 198), (500, 540))):
        lon, lat = utm(x + 4e5, y + 5e6, inverse=True) if has_degrees else ("", "")
        xml += f"<node id='{number}' lat='{lat}' lon='{lon}'>"
        xml += f"<tag k='local_x' v='{x}'/><tag k='local_y' v='{y}'/></node>"
    xml += (
        "<way id='5'><nd ref='0'/><nd ref='1'/></way><way id='6'><nd ref='2'/><nd ref='3'/></way>"
    )
    xml += "<relation id='7'><member ref='5' role='left'/><member ref='6' role='right'/>"
    file.write_text(f"<osm>{xml}<tag k='type' v='lanelet'/></relation></osm>")
    return file


@pytest.mark.parametrize(
    ("has_degrees", "east", "north"), [(False, 0, 0), (True, 0, 0), (True, 4e5, 5e6)]
)
def test_a_map_with_local_tags_lies_under_tracks_in_either_frame(
    tmp_path, has_degrees, east, north
):
    road_map = read_map(write_local_map(tmp_path / "map.osm", has_degrees))
    assert road_map.points[0].tolist() == [500, 202]
    track = straight(x=505 + east, y=200 + north, speed=5, frames=50)
    table_of(scene(track)).to_csv(tmp_path / "tracks.csv")
    placed = read_tracks(tmp_path / "tracks.csv", road_map).road_map
    assert placed.points[0] == pytest.approx([500 + east, 202 + north], abs=1e-3)


def test_a_node_without_any_position_is_named(tmp_path):
    file = write_local_map(tmp_path / "map.osm", has_degrees=False)
    file.write_text(file.read_text().replace("v='540'", "v=''", 1))
    with pytest.raises(InputError, match="node 1 has no position"):
        read_map(file)


def centre_between(left, right):
    lines = [np.column_stack([line.real, line.imag]) for line in (left, right)]
    return lanelets_of(RoadMap.from_lines(lines, ["", ""], [(0, 1)]))[0].centre @ [1, 1j]


def test_a_long_lane_takes_little_memory():
    x = np.linspace(0, 5000, 10_001)
    centre_between(x[:2] + 4j, x[:2] + 0j)  # compiles
    tracemalloc.start()
    centre = centre_between(x + 4j, x + 0j)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert centre == pytest.approx(np.linspace(0, 5000, 20_001) + 2j)


def test_the_centre_of_a_closed_ring_goes_all_the_way_round():
    ring = np.exp(1j * np.linspace(0, 2 * np.pi, 61))
    length = abs(np.diff(centre_between(18 * ring, 22 * ring))).sum()
    assert length == pytest.approx(2 * np.pi * 20, rel=0.01)
