import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from shapely import Point, affinity, box

from hrl.driving.kinematics.geometry import (
    angle_of,
    boxes_overlap,
    circles_overlap,
    pose_at,
    resample_path,
)

CARS = st.tuples(
    st.floats(-4, 4), st.floats(-4, 4), st.floats(-4, 4), st.floats(0.5, 12), st.floats(0.5, 3)
)


def arguments(car):
    x, y, heading, length, width = car
    return (x, y, math.cos(heading), math.sin(heading)), length, width


def polygon(car):
    x, y, heading, length, width = car
    upright = box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(upright, heading, (0, 0), use_radians=True), x, y)


@settings(max_examples=1000)
@given(CARS, CARS)
def test_box_overlap_agrees_with_shapely(a, b):
    overlaps = polygon(a).buffer(1e-6).intersects(polygon(b))
    assume(overlaps == polygon(a).buffer(-1e-6).intersects(polygon(b)))
    assert boxes_overlap(*arguments(a), *arguments(b)) == overlaps


@given(CARS, CARS, st.integers(1, 5))
def test_circles_cover_the_box(a, b, circles):
    if boxes_overlap(*arguments(a), *arguments(b)):
        assert circles_overlap(*arguments(a), *arguments(b), circles)


@given(CARS, CARS)
def test_one_circle_has_half_the_diagonal(a, b):
    room = Point(a[:2]).distance(Point(b[:2])) - (math.hypot(*a[3:]) + math.hypot(*b[3:])) / 2
    assume(abs(room) > 1e-9)
    assert circles_overlap(*arguments(a), *arguments(b), 1) == (room < 0)


@given(st.floats(0, 60))
def test_a_pose_lies_on_its_arc_through_the_headings_wrap(s):
    angle = np.linspace(0, 6.2, 2000)
    path = resample_path(10 * np.sin(angle), 10 - 10 * np.cos(angle), np.angle(np.exp(1j * angle)))
    turn = s / 10
    expected = 10 * math.sin(turn), 10 - 10 * math.cos(turn), math.cos(turn), math.sin(turn)
    assert pose_at(path, 0, len(path), s) == pytest.approx(expected, abs=2e-3)


def test_a_path_goes_straight_on_past_its_end():
    path = resample_path(np.zeros(2), np.array([0, 1.1]), np.full(2, math.pi / 2))
    assert pose_at(path, 0, len(path), 7.3) == pytest.approx((0, 7.3, 0, 1))


@given(st.floats(-4, 4), st.floats(1e-3, 1e3))
def test_the_quick_angle_is_that_of_atan2(angle, length):
    x, y = length * math.cos(angle), length * math.sin(angle)
    assert angle_of(x, y) == pytest.approx(math.atan2(y, x), abs=2e-8)
