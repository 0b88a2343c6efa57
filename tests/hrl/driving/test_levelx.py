"""levelX's sites and georeferenced maps, and highD. All files here are synthetic."""

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hrl.driving.recordings import (
    TableFormat,
    find_map,
    read_map,
    read_table,
    read_tracks,
)
from hrl.errors import InputError

CORNERS = [(0, -18), (40, -18), (0, -22), (40, -22)]
FRAMES = np.arange(51)


def write_recording(folder, number, site, origin):
    """A car that drives along y = -20 m."""
    folder.mkdir(parents=True, exist_ok=True)
    car = {"trackId": 0, "frame": FRAMES, "xCenter": 10 + FRAMES / 5, "yCenter": -20, "heading": 0}
    car |= {"width": 2, "length": 4, "xVelocity": 5, "yVelocity": 0}
    pd.DataFrame(car).to_csv(folder / f"{number:02}_tracks.csv", index=False)
    (folder / f"{number:02}_tracksMeta.csv").write_text("trackId,class\n0,car\n")
    (folder / f"{number:02}_recordingMeta.csv").write_text(
        f"locationId,frameRate,xUtmOrigin,yUtmOrigin\n{site},25,{origin[0]},{origin[1]}\n"
    )
    return folder / f"{number:02}_tracks.csv"


def write_map(file, origin, epsg=32632):
    """A lanelet with `CORNERS` from `origin`, in true degrees."""
    to_degrees = pyproj.Transformer.from_crs(epsg, 4326)
    nodes = "".join(
        '<node id="{}" lat="{}" lon="{}"/>'.format(n, *to_degrees.transform(*np.add(xy, origin)))
        for n, xy in enumerate(CORNERS)
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        f'<osm>{nodes}<way id="4"><nd ref="0"/><nd ref="1"/></way>'
        '<way id="5"><nd ref="2"/><nd ref="3"/></way><relation id="6"><tag k="type" v="lanelet"/>'
        '<member ref="4" role="left"/><member ref="5" role="right"/></relation></osm>'
    )
    return file


def write_sites(root, sites):
    """inD's layout, with a recording for each of `sites`, which lie kilometres apart."""
    for number, site in enumerate(sites):
        origin = 300_000.5 + 5000 * site, 5_630_000.25
        write_recording(root / "data", number, site, origin)
        write_map(root / f"maps/lanelets/{site:02}_town/location{site}.osm", origin)


@settings(max_examples=10)
@given(
    st.integers(1, 60),
    st.sampled_from([32600, 32700]),
    st.integers(250_000, 750_000),
    st.integers(2_000_000, 7_000_000),
)
@example(32, 32600, 280_000, 5_630_000)  # just west of its zone
@example(1, 32700, 200_000, 4_000_000)  # and across the date line
def test_a_map_in_true_degrees_comes_under_its_tracks(tmp_path_factory, zone, half, east, north):
    folder = tmp_path_factory.mktemp("site")
    road = read_map(write_map(folder / "road.osm", (east, north), half + zone))
    table = read_table(write_recording(folder, 0, 1, (east, north)), road)
    road = table.recordings[0].road_map
    np.testing.assert_allclose(road.points, CORNERS, atol=1e-3)
    assert "map_off_tracks" not in table.notes.counts
    again = read_tracks(write_recording(folder, 1, 1, (east + 3, north)), road).road_map
    np.testing.assert_allclose(again.points, np.subtract(CORNERS, (3, 0)), atol=1e-3)


def test_without_an_origin_the_tracks_must_be_in_utm(tmp_path):
    road = read_map(write_map(tmp_path / "road.osm", (400_000, 5_500_000)))
    file = write_recording(tmp_path, 0, 1, (0, 0))
    (tmp_path / "00_recordingMeta.csv").unlink()
    with pytest.raises(InputError, match="with xUtmOrigin"):
        read_table(file, road)
    pd.read_csv(file).eval("xCenter = xCenter + 4e5\nyCenter = yCenter + 5.5e6").to_csv(file)
    assert "map_off_tracks" not in read_table(file, road).notes.counts


@pytest.mark.parametrize(
    "name",
    [
        "lanelets/location{}.osm",
        "maps/lanelets/0{0}_town/location{0}.osm",
        "maps/lanelet2/{}_town.osm",
        "data/Maps/location{}.osm",
    ],
)
def test_a_site_has_a_name_and_a_map_of_its_own(tmp_path, name):
    files = [write_recording(tmp_path / "data", n, site, (0, 0)) for n, site in enumerate([1, 2])]
    maps = [tmp_path / name.format(site) for site in (1, 2, 12, 21)]
    for file in [*maps, maps[0].with_name("location1_construction.osm")]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert [find_map(path) for path in (*files, tmp_path / "data")] == [*maps[:2], None]
    assert [read_tracks(file).location for file in files] == ["data/location1", "data/location2"]
    write_recording(tmp_path / "data", 1, 1, (0, 0))
    assert (find_map(tmp_path / "data"), read_tracks(files[1]).location) == (maps[0], "data")


def test_an_empty_origin_is_refused_with_a_map_and_so_is_an_impossible_one(tmp_path):
    road = read_map(write_map(tmp_path / "road.osm", (400_000, 5_500_000)))
    file = write_recording(tmp_path, 0, "town", ("", 1))
    with pytest.raises(InputError, match="with xUtmOrigin"):
        read_table(file, road)
    write_recording(tmp_path, 0, "town", (1e30, 1))
    assert read_tracks(file).x[0] == 10
    with pytest.raises(InputError, match=r"00_recordingMeta\.csv: xUtmOrigin must be"):
        read_table(file, road)


@pytest.fixture
def highd(tmp_path):
    """A car going right and down the picture, a truck going left, and a car in a jam."""

    def track(number, x, y, vx, vy, width, height):
        moves = {"x": x + vx * FRAMES / 25, "y": y + vy * FRAMES / 25, "xVelocity": vx}
        box = {"yVelocity": vy, "width": width, "height": height}
        return pd.DataFrame({"frame": FRAMES, "id": number} | moves | box)

    tracks = [(1, 10, 20, 30, 1, 4, 2), (2, 300, 8, -20, 0, 16, 2.5), (3, 50, 12, 0, 0, 4, 2)]
    pd.concat([track(*one) for one in tracks]).to_csv(tmp_path / "01_tracks.csv", index=False)
    (tmp_path / "01_tracksMeta.csv").write_text(
        "id,class,drivingDirection\n1,Car,2\n2,Truck,1\n3,Car,1\n"
    )
    (tmp_path / "01_recordingMeta.csv").write_text(
        "id,frameRate,locationId,upperLaneMarkings\n1,25,2,8.51;12.59;16.43\n"
    )
    return tmp_path / "01_tracks.csv"


def test_highd_from_corners_with_y_down(highd):
    table = read_table(highd)
    (one,) = table.recordings
    assert (table.format, one.vehicles.tolist(), one.ticks) == ("highd", [0, 1, 2], 21)
    assert (one.length.tolist(), one.width.tolist()) == ([4, 16, 4], [2, 2.5, 2])
    after_1_s = np.array([one.x, one.y, one.speed, one.heading]).T[one.offsets[:-1] + 10]
    expected = [
        (42, -22, 901**0.5, -np.arctan(1 / 30)),
        (288, -9.25, 20, np.pi),
        (52, -13, 0, np.pi),
    ]
    np.testing.assert_allclose(after_1_s, expected, atol=1e-9)
    assert table.notes.counts == {"resampled_tracks": 3, "parked_vehicles": 1}


def test_highd_without_its_metadata(highd):
    for meta in highd.parent.glob("*Meta.csv"):
        meta.unlink()
    one = read_tracks(highd)
    assert (len(one.vehicles), one.ticks, one.heading[one.rows(1)].min()) == (3, 21, np.pi)


def test_a_column_map_is_read_as_it_says_whatever_its_name(highd):
    columns = {"track": "id", "frame": "frame", "x": "x", "y": "y"}
    for name in ("highd", "levelx"):
        one = read_tracks(highd, columns=TableFormat(columns, name, frame_rate_hz=10))
        assert (one.x[0], one.y[0], one.ticks, len(one.vehicles)) == (10, 20, 51, 3)
