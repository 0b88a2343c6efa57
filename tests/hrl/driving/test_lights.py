"""The traffic lights of a Lanelet2 map, their default cycle, and tables of their states."""

from dataclasses import replace
from itertools import combinations, groupby, product

import numpy as np
import pytest
import shapely

from hrl.driving.recordings import TableFormat, read_map, read_tracks
from hrl.driving.recordings.light_states import signals_file, signals_for
from hrl.driving.roads.light_cycle import default_cycle
from hrl.driving.roads.signals import AMBER, FLASHING_RED, GREEN, OFF, RED
from hrl.errors import InputError
from tests.osm import Osm
from tests.toys import scene, straight

ARMS = 1, 1j, -1, -1j


def lines_of(road_map):
    return [(road_map.line(one.line) @ [1, 1j]).round(3).tolist() for one in road_map.lights]


def test_a_light_has_its_line_and_only_lanelets_for_cars(tmp_path):
    osm = Osm()
    light = osm.light([28 + 2j, 28 - 2j])
    osm.lane(9j, 30 + 9j, "subtype=bicycle_lane", [light])
    osm.lane(0, 30, "", [light, light])
    osm.lane(35 - 5j, 35 + 5j, "subtype=crosswalk", [osm.light()])
    road_map = osm.read(tmp_path)
    assert [(one.id, one.lanelets) for one in road_map.lights] == [(str(light), (1,))]
    assert lines_of(road_map) == [[28 + 2j, 28 - 2j]]


def test_a_light_without_a_line_holds_at_the_end_of_each_of_its_lanes(tmp_path):
    osm = Osm()
    light = osm.light()
    for start, end in (0, 30), (30, 60), (4j, 55 + 4j):
        osm.lane(start, end, "", [light])
    road_map = osm.read(tmp_path)
    assert [one[:2] for one in road_map.lights] == [(str(light), (1,)), (str(light), (2,))]
    assert lines_of(road_map) == [[60 + 2j, 60 - 2j], [55 + 6j, 55 + 2j]]
    assert (np.diff(default_cycle(road_map).states) == 0).all()


def add_junction(osm, centre=0, *, turns=False, is_inside=False, tags=""):
    """Four arms of 22 m. Each light is on the way in or, as in Autoware, on the ways through."""
    for ahead in ARMS:
        left, right = (centre + ahead * np.array([-30, -8, 8, 30]) - n * ahead for n in (0, 4j))
        light = [osm.light([left[1], right[1]])]
        inner = light * is_inside
        osm.lanelet(left[:2], right[:2], tags, light * (not is_inside))
        osm.lanelet(left[1:3], right[1:3], tags, inner)
        osm.lanelet(left[2:], right[2:], tags)
        if turns:
            arc = -1j * np.exp(1j * np.linspace(0, np.pi / 2, 9))
            osm.lanelet(*(centre + ahead * (-8 + 8j + r * arc) for r in (8, 12)), tags, inner)


def runs(states):
    """A light's states from the start of its green, each with its seconds."""
    start = np.flatnonzero((states == GREEN) & (np.roll(states, 1) != GREEN))[0]
    return [(state, len(list(run)) / 10) for state, run in groupby(np.roll(states, -start))]


@pytest.mark.parametrize(("turns", "is_inside"), list(product((False, True), repeat=2)))
def test_traffic_that_would_cross_takes_turns(tmp_path, turns, is_inside):
    osm = Osm()
    for centre in 0, 60, 60j, 60 + 60j:
        add_junction(osm, centre, turns=turns, is_inside=is_inside)
    signals = default_cycle(osm.read(tmp_path))
    assert signals.repeats
    phases = [(GREEN, 9), (AMBER, 3), (RED, 48)] if turns else [(GREEN, 24), (AMBER, 3), (RED, 33)]
    assert [runs(one) for one in signals.states.T] == [phases] * 16
    for junction in (signals.states != RED).T.reshape(4, 4, -1):
        for a, b in combinations(range(4), 2):
            if turns or (b - a) % 2:
                assert not any((junction[a] & np.roll(junction[b], n)).any() for n in (-30, 0, 30))


def test_amber_lasts_longer_on_a_fast_road(tmp_path):
    osm = Osm()
    add_junction(osm, tags="speed_limit=70")
    assert runs(default_cycle(osm.read(tmp_path)).states[:, 0])[1] == (AMBER, 5)


def test_two_lights_of_one_lane_do_not_hold_it_for_ever(tmp_path):
    osm = Osm()
    osm.lane(0, 30, "speed_limit=fast", [osm.light(), osm.light([30 + 2j, 30 - 2j])])
    osm.lane(30, 60)
    states = default_cycle(osm.read(tmp_path)).states
    assert (states == GREEN).all(axis=1).any()
    assert (states == RED).all(axis=1).any()


def test_no_two_lanelets_that_cross_in_autowares_map_are_open_together(data):
    road_map = read_map(data / "maps/autoware_sample_map.osm")
    states, crossing = default_cycle(road_map).states, 0
    shapes = [shapely.Polygon(road_map.outline(n)).buffer(-1) for n in range(len(road_map.rules))]
    areas = [shapely.union_all([shapes[n] for n in one.lanelets]) for one in road_map.lights]
    assert len(areas) == 7
    assert (states == GREEN).any(axis=0).all()
    for a, b in combinations(range(7), 2):
        if areas[a].intersects(areas[b]):
            crossing += 1
            assert ((states[:, a] == RED) | (states[:, b] == RED)).all()
    assert crossing >= 6


@pytest.fixture
def road(tmp_path):
    osm = Osm()
    for y in 0, 4j:
        osm.lane(y, 100 + y, "", [osm.light()])
    road_map = osm.read(tmp_path)
    lights = tuple(one._replace(id=str(7 + n)) for n, one in enumerate(road_map.lights))
    return replace(road_map, lights=lights)


def write_tracks(file, rate=10, start_s=0):
    """A car from 2 s to 6 s after frame 0, whose timestamp is `start_s`."""
    rows = ["track_id,frame_id,timestamp_ms,x,y,vx,vy,psi_rad,length,width"]
    for n in range(2 * rate, 6 * rate + 1):
        rows.append(f"1,{n},{1000 * (start_s + n / rate)},{5 * n / rate},0,5,0,0,4,2")
    file.write_text("\n".join(rows))
    return file


@pytest.mark.parametrize(
    ("rate", "start_s", "text"),
    [
        (10, 0, "frame,light,state\n0,7,red\n30,7,green\n45,7,flashing_red"),
        (20, 0, "light,state,frame\n7,flashing_red,89\n7,red,0\n7,green,60\n7,green,60"),
        (25, 90, "\ufeffTime (s);Light;State\r\n90;7,0;Red\r\n93,0;7;GREEN\r\n94,5;7;flashing red"),
    ],
)
def test_a_table_gives_the_states_on_the_track_files_clock(tmp_path, road, rate, start_s, text):
    file = write_tracks(tmp_path / "vehicle_tracks_003.csv", rate, start_s)
    (tmp_path / "signals_003.csv").write_bytes(text.encode())
    signals = signals_for(file, read_tracks(file, road))
    ticks = np.array([20, 29, 30, 44, 45, 60, 61])
    expected = [RED, RED, GREEN, GREEN, FLASHING_RED, FLASHING_RED, OFF]
    assert signals.at(ticks, 0).tolist() == expected
    assert (signals.at(ticks, 1) == OFF).all()


def test_frames_of_levelx_count_at_its_frame_rate(tmp_path, road):
    rows = ["trackId,frame,xCenter,yCenter,xVelocity,yVelocity,heading,length,width"]
    rows += [f"1,{n},{n / 6},0,5,0,0,4,2" for n in range(150)]
    (file := tmp_path / "04_tracks.csv").write_text("\n".join(rows))
    (tmp_path / "04_recordingMeta.csv").write_text("frameRate\n30")
    (tmp_path / "04_signals.csv").write_text("frame,light,state\n90,8,amber\n900,8,red")
    states = signals_for(file, read_tracks(file, road)).at(np.array([29, 30, 299, 300]), 1)
    assert states.tolist() == [OFF, AMBER, AMBER, RED]


def test_a_file_of_times_needs_a_table_of_times(tmp_path, road):
    form = TableFormat({"track": "id", "time": "t", "x": "x", "y": "y"}, units={"time": "ms"})
    rows = [f"1,{50_000 + 100 * n},{n / 2},0" for n in range(40)]
    (file := tmp_path / "town.csv").write_text("\n".join(["id,t,x,y", *rows]))
    (table := tmp_path / "town_signals.csv").write_text("time_s,light,state\n51,7,red")
    assert signals_file(file) == table
    recording = read_tracks(file, road, form)
    assert signals_for(file, recording, form).at(np.array([509, 510]), 0).tolist() == [OFF, RED]
    table.write_text("frame,light,state\n51,7,red")
    with pytest.raises(InputError, match="must give time_s"):
        signals_for(file, recording, form)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,light,state\n1,7,red\n2,7,blue", "line 3: state must be one of off, .*'blue'"),
        ("frame,light,state\n1,9,red", "line 2: light must be the id of .*'9'"),
        ("frame,light,state\nsoon,7,red", "line 2: frame must be a number"),
        ("frame,light,state\n,7,red", "line 2: frame must be a finite"),
        ("frame,light,state\n1,7,red\n1,7,green", "line 3: an earlier line"),
        ("frame,light,state\n5000,7,red", "begins after the end"),
        ("frame,light,state\n", "no rows"),
        ("frame,id,state\n1,7,red", "must have the columns"),
        ("frame,time_s,light,state\n1,1,7,red", "either frame or time_s"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, road, text, message):
    file = write_tracks(tmp_path / "tracks.csv")
    (tmp_path / "signals.csv").write_text(text)
    with pytest.raises(InputError, match=rf"signals\.csv.*{message}"):
        signals_for(file, read_tracks(file, road))


def test_without_a_table_the_lights_cycle(tmp_path, road):
    recording = scene(straight())
    assert signals_for(None, recording) is None
    assert signals_for(None, replace(recording, road_map=replace(road, lights=()))) is None
    for file in None, write_tracks(tmp_path / "tracks.csv"):
        assert signals_for(file, replace(recording, road_map=road)).repeats
