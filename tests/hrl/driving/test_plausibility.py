"""Speeds and headings that contradict the positions. All tables here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving.recordings import TableFormat, read_table, read_tracks, synthetic_roundabout
from hrl.errors import InputError
from tests.toys import scene, straight, table_of

ROLES = {"track": "track_id", "frame": "frame_id", "x": "x", "y": "y"}
ROLES |= {"speed": "v", "heading": "psi_rad"}


def contradictions(folder, table, **units):
    table.to_csv(folder / "tracks.csv")
    try:
        read_tracks(
            folder / "tracks.csv", columns=TableFormat(ROLES, units=units, frame_rate_hz=10)
        )
    except InputError as error:
        return str(error).split(". Also, ")
    return []


def with_speed(recording):
    return table_of(recording).assign(v=recording.speed)


@pytest.fixture(scope="module")
def traffic():
    return with_speed(synthetic_roundabout(0, 20))


@pytest.mark.parametrize(
    ("change", "units", "advice"),
    [
        ("v = v * 3.6", {}, "units: {speed: km/h}"),
        ("v = v * 2.237", {}, "units: {speed: mph}"),
        ("v = v * 3.281", {}, "units: {speed: ft/s}"),
        ("v = v", {"speed": "km/h"}, "units: {speed: m/s}"),
        ("x = x * 3.281\ny = y * 3.281", {}, "positions look like ft"),
        ("v = v * 1.2", {}, "and the frame rate"),
        ("v = v * (1 + 2.6 * (track_id % 4 == 0))", {}, "units: {speed: km/h}"),
        ("v = v * 0", {}, "check the units"),
        ("psi_rad = psi_rad * 57.296", {}, "units: {angle: deg}"),
        ("v = v", {"angle": "deg"}, "units: {angle: rad}"),
        ("psi_rad = -psi_rad", {}, "radians, clockwise from the x axis"),
        ("psi_rad = psi_rad - 1.571", {}, "radians, anticlockwise from the y axis"),
        ("psi_rad = (90 - psi_rad * 57.296) % 360", {}, "degrees, clockwise from the y axis"),
        ("psi_rad = psi_rad * 0", {}, "leave heading out"),
    ],
)
def test_the_likely_unit_and_the_remedy_are_named(tmp_path, traffic, change, units, advice):
    (warning,) = contradictions(tmp_path, traffic.eval(change), **units)
    assert advice in warning


def test_traffic_that_seems_to_reverse_throughout_has_its_headings_turned_round(tmp_path):
    table = with_speed(scene(*(straight(heading=n, frames=300) for n in range(6))))
    (warning,) = contradictions(tmp_path, table.eval("psi_rad = psi_rad + 3.1416"))
    assert "anticlockwise from the negative x axis" in warning


def test_declared_units_are_accepted(tmp_path, traffic):
    table = traffic.eval("v = v * 3.6\npsi_rad = psi_rad * 57.296")
    assert not contradictions(tmp_path, table, speed="km/h", angle="deg")


@pytest.mark.parametrize("degrees", [30, 45, 90, 180, 270])
def test_one_short_track_is_enough_and_is_not_taken_to_reverse(tmp_path, degrees):
    table = table_of(scene(straight(heading=np.radians(degrees), frames=20)))
    table.eval(f"vx = vx * 3.6\nvy = vy * 3.6\npsi_rad = {degrees}").to_csv(tmp_path / "a.csv")
    speeds, headings = read_table(tmp_path / "a.csv", strict=False).notes.warnings()
    assert ("km/h" in speeds, "{angle: deg}" in headings) == (True, True)


@settings(max_examples=40)
@given(
    st.integers(0, 2**31),
    st.lists(st.sampled_from([0, 0.3, 1.5, -2, -6, 5, 30]), min_size=1, max_size=4),
    st.sampled_from([0, 0.05, 0.3, 1]),
    st.sampled_from([8, 30, 300]),
)
def test_noisy_standing_and_reversing_vehicles_are_accepted(
    tmp_path_factory, seed, speeds, noise_m, frames
):
    rng, tracks = np.random.default_rng(seed), []
    for number, speed in enumerate(speeds):
        course = rng.choice([0, rng.uniform(-7, 7)])
        own = with_speed(scene(straight(heading=course, speed=abs(speed), frames=frames)))
        tracks.append(own.assign(track_id=number, psi_rad=course + np.pi * (speed < 0)))
    table = pd.concat(tracks)
    table[["x", "y", "v", "psi_rad"]] += rng.normal(
        0, [noise_m, noise_m, 0.2, 0.2], (len(table), 4)
    )
    assert not contradictions(tmp_path_factory.mktemp("noisy"), table)
