"""Lane graphs and routes against the `lanelet2` library, and the off-road check against Shapely."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import LaneGraph
from hrl.driving.envs.journeys import count_journeys
from hrl.driving.navigation.edges import EdgeGrid, outside_m
from hrl.driving.navigation.road import road_of
from hrl.driving.navigation.routes import Goal
from hrl.driving.recordings import read_map, read_tracks
from hrl.errors import InputError
from tests import maps

LOCATIONS = {  # each with the share of its first two recordings' humans that `lanelet2` can route
    "DR_USA_Roundabout_FT": 0.996,
    "DR_USA_Intersection_EP0": 0.943,
    "DR_USA_Roundabout_SR": 0.996,
    "DR_USA_Intersection_GL": 0.986,
}


class Oracle:
    """A map as `lanelet2` reads it, with its lanelets in the order of our graph's."""

    def __init__(self, file):
        self.library = ll = pytest.importorskip("lanelet2", reason="needs the extra `oracles`")
        self.map = ll.io.load(str(file), ll.projection.UtmProjector(ll.io.Origin(0, 0)))
        kinds = ll.traffic_rules.Locations.Germany, ll.traffic_rules.Participants.Vehicle
        self.rules = ll.traffic_rules.create(*kinds)
        self.routing = ll.routing.RoutingGraph(self.map, self.rules)
        self.road = road_of(read_map(file))
        self.ours = self.road.graph
        self.lanelets = [self.map.laneletLayer[int(one.rules.id)] for one in self.ours.lanelets]

    def numbers(self, lanelets):
        ids = [one.id for one in self.lanelets]
        return sorted(ids.index(one.id) for one in lanelets if one is not None)

    def check_links(self):
        assert len(self.ours) == sum(map(self.rules.canPass, self.map.laneletLayer))
        routing = self.routing
        for number, theirs in enumerate(self.lanelets):
            assert sorted(self.ours.successors[number]) == self.numbers(routing.following(theirs))
            sides = (routing.left, routing.adjacentLeft), (routing.right, routing.adjacentRight)
            for side, (open_to, closed_to) in enumerate(sides):
                neighbour = self.numbers([open_to(theirs), closed_to(theirs)]) or [-1]
                assert [self.ours.neighbours[number, side]] == neighbour
                assert self.ours.may_change[number, side] == (open_to(theirs) is not None)
            limit = self.rules.speedLimit(theirs).speedLimitMPS
            assert self.ours.lanelets[number].rules.speed_limit_mps == pytest.approx(limit)


def steps_to(road, goal, along_m):
    """The step from each lanelet."""
    steps = road.router.steps(Goal((goal,), (along_m,)), tuple(range(len(road.graph))))
    every = steps[[0] * len(road.graph)]
    every[steps["lanelet"][1:]] = steps[1:]
    return every


def points(line):
    return np.array([(point.x, point.y) for point in line])


@pytest.fixture(scope="module", params=LOCATIONS)
def oracle(request, data):
    return Oracle(data / f"interaction/maps/{request.param}.osm")


def test_links_and_speed_limits_are_lanelet2s(oracle):
    oracle.check_links()


def test_borders_centre_lines_and_the_road_are_lanelet2s(oracle):
    gaps = []
    for ours, theirs in zip(oracle.ours.lanelets, oracle.lanelets, strict=True):
        assert ours.left == pytest.approx(points(theirs.leftBound), abs=1e-3)
        assert ours.right == pytest.approx(points(theirs.rightBound), abs=1e-3)
        lines = shapely.LineString(ours.centre), shapely.LineString(points(theirs.centerline))
        gaps.append(shapely.hausdorff_distance(*lines))
    assert max(gaps) < 0.7  # it also keeps its rungs from crossing a border
    assert np.mean(np.array(gaps) < 0.1) > 0.95
    low, high = np.reshape(oracle.ours.road.bounds, (2, 2))
    table, ll = EdgeGrid.of(oracle.ours.road), oracle.library
    for place in np.random.default_rng(0).uniform(low, high, (1000, 2)):
        nearest = ll.geometry.findNearest(oracle.map.laneletLayer, ll.core.BasicPoint2d(*place), 1)
        assert outside_m(table, 0, *place) == pytest.approx(min(nearest[0][0], 1), abs=0.06)


def test_projection_is_lanelet2s(oracle):
    ll, rng = oracle.library, np.random.default_rng(0)
    for number, (ours, theirs) in enumerate(
        zip(oracle.ours.lanelets, oracle.lanelets, strict=True)
    ):
        if (
            shapely.LineString(ours.centre).hausdorff_distance(
                shapely.LineString(points(theirs.centerline))
            )
            > 0.01
        ):
            continue
        place = ours.centre[len(ours.centre) // 2 - 1 :][:2].mean(axis=0) + rng.uniform(
            -0.1, 0.1, 2
        )
        line = ll.geometry.to2D(theirs.centerline)
        expected = ll.geometry.toArcCoordinates(line, ll.core.BasicPoint2d(*place))
        found = oracle.ours.project(place[None], np.array([number]))
        assert found.along_m[0] == pytest.approx(expected.length, abs=0.05)
        assert found.offset_m[0] == pytest.approx(expected.distance, abs=0.05)


def test_right_of_way_and_stop_lines_are_lanelet2s(oracle):
    for number, theirs in enumerate(oracle.lanelets):
        ours, owed, lines = oracle.ours.lanelets[number], [], []
        for rule in theirs.rightOfWay():
            if theirs.id in [one.id for one in rule.yieldLanelets()]:
                owed += rule.rightOfWayLanelets()
                lines += [rule.stopLine] if rule.stopLine else []
        for rule in theirs.allWayStop():
            lines.append(rule.stopLines()[[one.id for one in rule.lanelets()].index(theirs.id)])
            assert ours.rules.must_stop
        assert sorted(oracle.ours.yields_to[number]) == oracle.numbers(owed)
        assert (ours.stop_line is not None) == bool(lines)
        if lines:
            drawn = shapely.LineString(ours.stop_line)
            assert (
                min(drawn.hausdorff_distance(shapely.LineString(points(n))) for n in lines) < 0.01
            )


def test_there_is_a_route_where_lanelet2_has_one_and_no_longer(oracle):
    for goal, end in enumerate(oracle.lanelets):
        steps = steps_to(oracle.road, goal, 0)
        for start, beginning in enumerate(oracle.lanelets):
            theirs = oracle.routing.shortestPath(beginning, end)
            assert (steps["lane"][start] >= 0) == (theirs is not None)
            if (direct := oracle.routing.shortestPath(beginning, end, 0, False)) is not None:
                metres = sum(map(oracle.library.geometry.length2d, list(direct)[:-1]))
                assert steps["remaining_m"][start] <= metres + 1.5
                assert steps["changes"][start] or steps["remaining_m"][start] >= metres - 1.5


def test_driving_lines_stay_on_the_road(oracle):
    tables = oracle.road.tables
    for start, count in tables.lanes[["start", "points"]].tolist():
        assert (
            oracle.ours.outside_m(tables.waypoints[start + 4 : start + count - 5, :2]).max() < 0.25
        )


@pytest.mark.parametrize(("location", "share"), LOCATIONS.items())
def test_as_many_humans_have_a_route_as_by_lanelet2(data, location, share):
    road_map, folder = read_map(data / f"interaction/maps/{location}.osm"), data / "interaction"
    files = (folder / f"recorded_trackfiles/{location}/vehicle_tracks_00{n}.csv" for n in (0, 1))
    recordings = [replace(read_tracks(file, road_map), whole_tracks=True) for file in files]
    found = count_journeys(recordings)["vehicles_with_route"] / sum(map(len, recordings))
    assert found == pytest.approx(share, abs=5e-4)


def write_two_lanes(file, marking, lanelet="subtype=road", is_reversed=False):
    """Two lanes that run east, with these tags on the line between them and on each."""

    def tags(text):
        pairs = (pair.split("=") for pair in text.split(","))
        return "".join(f"<tag k='{key}' v='{value}'/>" for key, value in pairs)

    nodes = [f"<node id='{n + 1}' lat='{n // 2 * 3e-5}' lon='{n % 2 * 4e-4}'/>" for n in range(6)]
    ends = [(1, 2), (4, 3) if is_reversed else (3, 4), (5, 6)]
    ways = [
        f"<way id='{11 + n}'><nd ref='{a}'/><nd ref='{b}'/>{tags(own)}</way>"
        for n, ((a, b), own) in enumerate(
            zip(ends, ("type=curbstone", marking, "type=curbstone"), strict=True)
        )
    ]
    relations = [
        f"<relation id='{21 + n}'><member type='way' ref='{12 + n}' role='left'/>"
        f"<member type='way' ref='{11 + n}' role='right'/>"
        f"{tags('type=lanelet,' + lanelet)}</relation>"
        for n in range(2)
    ]
    file.write_text(f"<osm>{''.join(nodes + ways + relations)}</osm>")
    return file


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("marking", "lanelet"),
    [
        ("type=line_thin,subtype=dashed", "subtype=highway,location=nonurban"),
        ("type=line_thick,subtype=solid_dashed", "subtype=road,location=nonurban"),
        ("type=line_thin,subtype=dashed_solid", "subtype=road,speed_limit=30"),
        ("type=line_thin,subtype=solid", "subtype=road,speed_limit=25 mph"),
        ("type=virtual,lane_change=yes", "subtype=play_street"),
        ("type=line_thin,subtype=dashed,lane_change=no", "subtype=road"),
        ("type=virtual,lane_change:left=yes", "subtype=road"),
    ],
)
def test_tags_mean_what_they_do_to_lanelet2(tmp_path, marking, lanelet, is_reversed):
    Oracle(write_two_lanes(tmp_path / "map.osm", marking, lanelet, is_reversed)).check_links()


@pytest.mark.parametrize(("sign", "kmh"), [("de274-60", 60), ("de274_1", 30), ("de310", 50)])
def test_german_signs_have_their_speeds(tmp_path, sign, kmh):
    file = write_two_lanes(tmp_path / "map.osm", "type=virtual", f"speed_limit={sign}")
    assert LaneGraph(read_map(file)).lanelets[0].rules.speed_limit_mps == pytest.approx(kmh / 3.6)


def test_a_two_way_lanelet_is_two(tmp_path):
    graph = LaneGraph(read_map(write_two_lanes(tmp_path / "map.osm", "type=virtual", "one_way=no")))
    assert list(graph.directions(np.arange(4), np.ones(4))[:, 0].round()) == [1, -1, 1, -1]


@pytest.mark.parametrize(
    ("tags", "message"),
    [("subtype=crosswalk", "no lanelets on which a car"), ("speed_limit=fast", "21 has a speed")],
)
def test_a_map_that_is_good_for_drawing_alone_says_why(tmp_path, tags, message):
    road_map = read_map(write_two_lanes(tmp_path / "map.osm", "type=virtual", tags))
    with pytest.raises(InputError, match=message):
        LaneGraph(road_map)


def test_a_ring_with_no_way_out_has_a_route_between_any_two_quarters():
    quarters = [maps.left_turn(-30j * 1j**n, 30, 1j**n) for n in range(4)]
    road = road_of(maps.road_of(*quarters))
    steps = steps_to(road, 1, 5)
    assert steps["remaining_m"] == pytest.approx(np.array([1, 0, 3, 2]) * 15 * np.pi + 5, abs=0.3)


ISLAND = shapely.Point(3, 1).buffer(12, 3).difference(shapely.box(0, 0, 4.5, 0.7))
ISLANDS = EdgeGrid.joined([EdgeGrid.of(shapely.box(0, 0, 1, 1)), EdgeGrid.of(ISLAND)])


@given(st.floats(-30, 30), st.floats(-30, 30))
def test_the_distance_from_the_road_is_shapelys(x, y):
    expected = min(ISLAND.distance(shapely.Point(x, y)), 1.0)
    assert outside_m(ISLANDS, 1, x, y) == pytest.approx(expected, abs=1e-6)
