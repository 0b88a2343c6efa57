"""Formats, and files as people save them. All tables here are synthetic."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import evaluate_driving, evaluate_shared
from hrl.driving.recordings import (
    find_track_files,
    limits,
    read_column_map,
    read_table,
    read_tracks,
)
from hrl.driving.recordings.table_file import decode_text
from hrl.errors import InputError
from planners import ShieldedCruise, VelocityPlanner
from tests.toys import scene, straight, table_of

TRUTH = scene(straight(x=1000.25, frames=30), straight(y=9.5, heading=1.0, frames=20, first=4))
CLEAN = table_of(TRUTH).round(6)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = TEXT.splitlines()
FIELDS = ("track_ids", "first_frame", "offsets", "length", "width", "x", "y", "heading", "speed")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="tracks.csv", **settings):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **settings)

    return write_and_read


def assert_true(recording, atol=1e-5):
    for name in FIELDS:
        np.testing.assert_allclose(
            getattr(recording, name), getattr(TRUTH, name), atol=atol, err_msg=name
        )


SAVED = {
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 without its mark": TEXT.encode("utf-16-le"),
    "big-endian UTF-16": f"\ufeff{TEXT}".encode("utf-16-be"),
    "bytes that Windows-1252 lacks": CLEAN.assign(note="ť").to_csv().encode("cp1250"),
    "Chinese notes": CLEAN.assign(note="汽车").to_csv().encode("gbk"),
    "control characters": CLEAN.assign(note="\x1b[0m\x01").to_csv(),
    "Latin-1": CLEAN.assign(straße="Köln").to_csv().encode("latin-1"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "decimal commas": CLEAN.to_csv(sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(decimal=","),
    "thousands": CLEAN.to_csv(float_format="{:,.6f}".format),
    **{
        f"thousands with {mark!a} and decimal {point}": CLEAN.to_csv(
            sep=";", float_format="{:_.6f}".format
        )
        .translate({ord("_"): mark, ord("."): point})
        .replace(HEADER.replace(",", ";").replace("_", mark), HEADER.replace(",", ";"))
        for mark in "\u00a0\u202f\u2009 '\u2019"
        for point in ".,"
    },
    "Windows' apostrophes": TEXT.replace(",100", ",1\u201900").encode("cp1252"),
    "tabs": CLEAN.to_csv(sep="\t"),
    "header": "\n".join([HEADER.upper().replace("_", " ").replace(",", " , "), *ROWS]),
    "columns": CLEAN.iloc[:, ::-1].assign(note="a, b").to_csv(),
    "R's index": "\n".join([HEADER, *(f'"{n}",{row}' for n, row in enumerate(ROWS))]),
    "ids as floats": CLEAN.astype(float).to_csv(),
    "title": f'Tracks of "Friday,,\n\n{TEXT}',
    "sep line": "sep=;\n" + CLEAN.to_csv(sep=";"),
    "quoted": CLEAN.to_csv(quoting=1),
    "joined": "\n".join([HEADER, *ROWS[:9], "\ufeff" + HEADER.upper(), *ROWS[9:]]),
    "empty rows": "\n".join(["", HEADER, "", *ROWS[:9], ",,,,,,,,", "  ", *ROWS[9:], "", ""]),
    "trailing commas": TEXT.replace("\n", ",\n"),
    "shuffled": CLEAN.sample(frac=1, random_state=0).to_csv(),
    "gzip": gzip.compress(TEXT.encode("utf-16")),
    "Parquet": CLEAN.to_parquet(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, how):
    table = read(SAVED[how])
    assert (table.format, table.rows, table.tracks) == ("interaction", 50, 2)
    assert not table.notes.warnings()
    assert_true(table.recordings[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_short_files_and_column_maps_are_decoded_alike(read, tmp_path, encoding):
    text = "columns: {track: id, time: t, x: x, y: Höhe, kind: k}\nobstacles: [Fußgänger]"
    (tmp_path / "map.yaml").write_bytes(text.encode(encoding))
    table = "id,t,x,Höhe,k\n1,0,2,1\u2019000,Fußgänger".encode(encoding)
    (one,) = read(table, columns=read_column_map(tmp_path / "map.yaml")).recordings
    assert (one.y.tolist(), one.is_vehicle.tolist()) == ([1000], [False])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_letter_beyond_ascii_may_come_late(encoding):
    text = "1,2.5,car\n" * 50_000 + "2,1\u2019000,Anhänger\n"
    assert decode_text(text.encode(encoding))[-20:] == text[-20:]


def test_a_start_that_ends_within_a_character_is_still_utf_8():
    assert decode_text("Länge\r\n1,€".encode()[:-1]) == "Länge\n1,\ufffd"


@given(st.integers(-(10**10), 10**10), st.sampled_from("\u00a0\u202f'"), st.sampled_from("-\u2212"))
@settings(max_examples=15)
def test_grouped_numbers_and_ids_keep_their_value(tmp_path_factory, millimetres, mark, minus):
    x = f"{millimetres / 1000:_.3f}".replace("_", mark).replace("-", minus)
    file = tmp_path_factory.mktemp("grouped") / "tracks.csv"
    file.write_text(f"{HEADER}\n12{mark}345,1{mark}000,{x},0,0,0,0,4,2", "utf-8")
    one = read_tracks(file)
    assert (one.track_ids[0], one.first_frame[0], one.x[0]) == (12345, 1000, millimetres / 1000)


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        ("1 1,000 1,001", [1, 1000, 1001]),
        ("1 1.000 1.010", [1, 1000, 1010]),
        ("1 2.000 3.000", [1, 2, 3]),
    ],
)
def test_ids_with_grouped_thousands_stay_apart(read, written, ids):
    table = pd.concat([CLEAN[:2].assign(track_id=name) for name in written.split()])
    assert read(table).recordings[0].track_ids.tolist() == ids


def changed(row, **cells):
    table = CLEAN.astype(object)
    for name, value in cells.items():
        table.loc[row, name] = value
    return table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (HEADER, "has no rows"),
        (TEXT.replace("psi_rad", "yaw"), "lacks the column psi_rad"),
        (CLEAN.assign(X=1), "two columns named x"),
        ("title\n\n" + changed(1, x="a").to_csv(), "line 5: x must be a number, got 'a'"),
        (changed(1, frame_id=1.5), "line 3: frame_id must be a whole number"),
        (changed(2, x="10\u00a001.25"), "line 4: x must be a number"),
        (changed(3, vx=160), "units: {speed: km/h}"),
        (changed(2, y="0,5"), "line 4: y must have the file's decimal mark '.'"),
        (f'{HEADER}\n1,1,"1,234",0,0,0,0,4,2', "line 2: cannot tell whether a comma"),
        (f"{TEXT}{ROWS[0]},7", "line 52: expected 9 cells"),
        (f"{TEXT}{ROWS[0]},7,8", "line 52"),
        (changed(5, frame_id=2), "line 7: track 1 has other values for this time at line 4"),
        (changed(3, x=1e12), "line 5: x or y is beyond"),
        (changed(3, vx=999), "line 5: speed is beyond"),
        (changed(3, frame_id=10**7), "line 5: this is more than 24 hours"),
        (CLEAN.assign(x=np.nan), "no row with a finite"),
        (gzip.compress(TEXT.encode())[:-20], "cannot read"),
        (f'{HEADER},"a\n1,1",2,3,4\n{ROWS[0]}', "at line 1, has a stray quote"),
        (b"PAR1 and no more", "cannot read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        read(content)
    assert "tracks.csv" in str(error.value)


def test_files_beyond_the_limits_are_refused_unread(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.TABLE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**5)
    with pytest.raises(InputError, match="unpacks to more"):
        read(gzip.compress((TEXT + "\n" * 10**7).encode()))
    monkeypatch.setattr(limits, "TRACK_M", 10)
    with pytest.raises(InputError, match="line 2: this track is beyond"):
        read(TEXT)


@pytest.mark.parametrize(
    ("content", "counts"),
    [
        (CLEAN.drop([5, 6, 7]), {"short_gaps": 1}),
        (changed(5, x=np.inf), {"non_finite_rows": 1, "short_gaps": 1}),
        (changed(5, track_id=None), {"non_finite_rows": 1, "short_gaps": 1}),
        (changed(35, vx="NaN", psi_rad=""), {"derived_speeds": 1, "derived_headings": 1}),
        (pd.concat([CLEAN, CLEAN[:4]]), {"duplicate_rows": 4}),
    ],
)
def test_what_can_be_mended_is_mended_and_counted(read, content, counts):
    table = read(content)
    assert (table.notes.counts, table.rows) == (counts, len(content))
    assert_true(table.recordings[0], atol=1e-4)


def test_odd_tracks_are_counted_and_every_moving_vehicle_gets_its_episode(read):
    parked, brief = straight(y=-9, speed=0, frames=40), straight(y=-20, frames=1)
    table = table_of(
        scene(parked, brief, straight(y=30, frames=60), straight(y=50), straight(y=70))
    )
    table = table[~((table.track_id == 3) & table.frame_id.between(20, 40))]
    table.loc[table.track_id == 4, "psi_rad"] = np.pi
    table.loc[(table.track_id == 5) & (table.frame_id > 50), "y"] += 500
    found = read(table)
    odd = ("parked_vehicles", "one_frame_tracks", "long_gaps", "reversing_vehicles", "jumps")
    assert found.notes.counts == dict.fromkeys(odd, 1) | {"renumbered_tracks": 2}
    rule = ShieldedCruise(VelocityPlanner())
    for evaluate in (evaluate_driving, evaluate_shared):
        rows = evaluate(found.recordings, rule, rule.planner).rows
        assert [(row["track_id"], row["outcome"]) for row in rows] == [
            (n, "arrived") for n in range(3, 8)
        ]


def test_dense_traffic_loses_nobody(read):
    crowd = [straight(x=6.0 * (n % 20), y=3.0 * (n // 20), frames=5) for n in range(300)]
    crowd.append(straight(x=114, y=42, frames=5))  # on top of the last
    rows = evaluate_driving(read(table_of(scene(*crowd))).recordings, "expert").rows
    assert [row["other_track_id"] for row in rows] == [*[None] * 299, 301, 300]


def test_pedestrians_are_obstacles_and_never_egos(read, tmp_path):
    walk = table_of(scene(straight(x=1008, y=-1.5, heading=np.pi / 2, speed=1, frames=30)))
    walk.iloc[:, :6].assign(track_id="P1").to_csv(tmp_path / "pedestrian_tracks_003.csv")
    table = read(CLEAN, "vehicle_tracks_003.csv")
    (recording,) = table.recordings
    assert (table.tracks, recording.egos.tolist(), recording.length[2]) == (3, [0, 1], 0.6)
    assert recording.heading[-1] == pytest.approx(np.pi / 2)
    for evaluate in (evaluate_driving, evaluate_shared):
        rows = evaluate([recording], "expert").rows
        assert [(row["track_id"], row["other_track_id"]) for row in rows] == [(1, 3), (2, None)]
    with pytest.raises(InputError, match="no vehicle"):
        evaluate_driving([read_tracks(tmp_path / "pedestrian_tracks_003.csv")], "expert")


def test_only_what_drives_itself_is_an_ego(read):
    egos = ["van", "truck_bus", "motorcyclist", "truck_trailer", "construction_vehicle"]
    egos += ["people carrier", "Personenwagen"]
    others = ["trailer", "Semi-Trailer", "cargo_trailer", "animal", "construction", "cone"]
    tracks = [CLEAN[:2].assign(track_id=n, agent_type=kind) for n, kind in enumerate(egos + others)]
    assert read(pd.concat(tracks)).recordings[0].egos.tolist() == list(range(len(egos)))


def test_each_case_of_v1_2_is_a_recording(read):
    table = read(pd.concat([CLEAN.assign(case_id=case) for case in (10.0, 9.0)]))
    assert (table.format, table.tracks) == ("interaction_v1.2", 4)
    assert [one.number for one in table.recordings] == [9, 10]
    assert_true(table.recordings[1])


def test_levelx_at_25_hz_and_in_degrees(read, tmp_path):
    frames = np.arange(51)
    turning = {"trackId": 0, "frame": frames, "xCenter": frames * 0.2, "yCenter": 1.0, "width": 2}
    turning |= {"heading": (350 + frames) % 360, "xVelocity": 5, "yVelocity": 0, "length": 5}
    car = pd.DataFrame(turning)
    (tmp_path / "07_tracksMeta.csv").write_text("trackId,class\n0,truck_bus\n1,bicycle\n")
    (tmp_path / "07_recordingMeta.csv").write_text("recordingId,frameRate\n7,25\n")
    table = read(pd.concat([car, car.assign(trackId=1, width=0, length=0)]), "07_tracks.csv")
    (recording,) = table.recordings
    assert find_track_files(tmp_path) == {7: tmp_path / "07_tracks.csv"}
    assert (recording.egos.tolist(), recording.length.tolist()) == ([0], [5, 1.8])
    np.testing.assert_allclose(recording.x[:21], np.arange(21) * 0.5)
    np.testing.assert_allclose(
        np.sin(recording.heading[:21]), np.sin(np.radians(350 + 2.5 * np.arange(21))), atol=1e-9
    )
    assert table.notes.counts == {"resampled_tracks": 2, "default_sizes": 1, "obstacles": 1}
    (tmp_path / "07_recordingMeta.csv").write_text("recordingId,frameRate\n7,50\n")
    car.assign(xVelocity=10).to_csv(tmp_path / "07_tracks.csv")
    assert read_tracks(tmp_path / "07_tracks.csv").ticks == 11
    (tmp_path / "07_recordingMeta.csv").unlink()
    car.assign(xVelocity=6).to_csv(tmp_path / "07_tracks.csv")  # at 30 frames a second
    with pytest.raises(InputError, match="lacks its recordingMeta"):
        read_tracks(tmp_path / "07_tracks.csv")


def test_ngsim_in_feet_from_the_front_with_ids_that_repeat_across_periods(read):
    frames = np.arange(20)
    car = {"vehicle_id": 5, "Frame_ID": frames, "Local_X": 10, "Local_Y": 100 + 3 * frames}
    car = pd.DataFrame(car | {"v_length": 20, "v_Width": 6, "v_Vel": 30})
    periods = [car.assign(Global_Time=1113433136100 + 900_000 * n + 100 * frames) for n in (0, 1)]
    table = read(pd.concat(periods))
    assert (table.tracks, [one.number for one in table.recordings]) == (2, [0, 1])
    first = table.recordings[0]
    found = first.x[0], first.y[0], first.speed[0], first.length[0], first.heading[0]
    assert found == pytest.approx((3.048, 27.432, 9.144, 6.096, np.pi / 2))


def test_any_table_through_a_column_map(read, tmp_path):
    mapping = tmp_path / "map.yaml"
    mapping.write_text(
        "columns: {track: who, time: t, x: east, y: north, kind: type}\n"
        "units: {time: ms, length: cm}\nobstacles: [7]\n"
    )
    times = np.array([0, 90, 210, 300, 420, 500])
    own = pd.DataFrame({"who": "a", "t": 1.7e12 + times, "east": 0, "north": times / 2, "type": 1})
    table = read(pd.concat([own, own.assign(who="b", type=7)]), columns=read_column_map(mapping))
    (recording,) = table.recordings
    np.testing.assert_allclose(recording.y[:6], np.arange(6) * 0.5, atol=1e-4)
    assert (table.mean_speed_mps, recording.heading[0]) == pytest.approx((5, np.pi / 2), abs=1e-3)
    assert recording.egos.tolist() == [0]
    for text, message in [
        ("columns: {track: a, x: b, y: c, frame: d}", "frame_rate_hz"),
        ("columns: {track: a, x: b, time: d}", "must name y"),
        ("columns: {track: a, x: b, y: c, time: d}\nunits: {length: yards}", "unit of length"),
        ("colums: {}", "colums"),
        ("", "map.yaml"),
    ]:
        mapping.write_text(text)
        with pytest.raises(InputError, match=message):
            read_column_map(mapping)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("interaction/*/*_FT/vehicle_tracks_004.csv", ("interaction", 28_897, 167, 1, 167)),
        ("formats/interaction_v1.2/train/*.csv", ("interaction_v1.2", 24_771, 755, 52, 655)),
        ("formats/argoverse2/*.parquet", ("argoverse2", 2434, 58, 1, 12)),
        ("formats/ngsim/*.csv", ("ngsim", 1037, 1, 1, 1)),
    ],
)
def test_the_real_samples_load_and_drive(data, file, counts):
    table = read_table(*data.glob(file))
    episodes = evaluate_driving(table.recordings, "expert").metrics["episodes"]
    assert (table.format, table.rows, table.tracks, len(table.recordings), episodes) == counts
    assert table.format != "ngsim" or round(table.mean_speed_mps, 2) == 4.68


CELLS = [
    "",
    "-0",
    "1e308",
    "1e-320",
    "inf",
    "nan",
    '"',
    "1,5",
    "9" * 30,
    "-7",
    "٣",
    "\0",
    "x",
    "0.01",
]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(0, 8), st.sampled_from(CELLS)), max_size=6)
)
def test_any_damage_is_refused_or_gives_traffic_that_runs(tmp_path_factory, damage):
    lines = [line.split(",") for line in TEXT.splitlines()]
    for line, column, cell in damage:
        lines[line][column] = cell
    file = tmp_path_factory.mktemp("damaged") / "tracks.csv"
    file.write_text("\n".join(map(",".join, lines)), "utf-8")
    try:
        recordings = read_table(file).recordings
    except InputError:
        return
    metrics = evaluate_driving(recordings, "expert", max_ticks=10).metrics
    assert all(value is None or np.isfinite(value) for value in metrics.values())
