"""Where the others move as forecast, a feasible option hits nothing ahead of the ego."""

import math

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.motion import follows
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.simulator.state import DRIVING
from hrl.options import OptionsExecutor
from planners import Shield, VelocityPlanner
from tests.toys import scene

FRAMES = 120
DRIVERS = 16


def arc(heading, curvature, speed, length, width):
    """A vehicle that leaves the origin at constant speed and curvature."""
    headings = heading + curvature * speed * TICK_S * np.arange(FRAMES)
    steps = speed * TICK_S * np.exp(1j * headings)
    positions = np.cumsum(steps) - steps
    constants = {"speed": speed, "length": length, "width": width}
    columns = {name: np.full(FRAMES, value) for name, value in constants.items()}
    columns |= {"x": positions.real, "y": positions.imag, "heading": headings}
    return columns | {"frame": np.arange(FRAMES)}


@st.composite
def traffic(draw, others_turn=True):
    """An ego, and vehicles that pass a point of its path at about the time at which it does."""
    sizes, curvatures = (st.floats(3, 12), st.floats(1.5, 2.6)), st.floats(-0.08, 0.08)
    ego = arc(0.0, draw(curvatures), draw(st.floats(2, 12)), *map(draw, sizes))
    tracks = [ego]
    for _ in range(draw(st.integers(1, 5))):
        speed = draw(st.just(0.0) | st.floats(0.5, 14))
        curvature = draw(curvatures) * others_turn
        other = arc(draw(st.floats(-math.pi, math.pi)), curvature, speed, *map(draw, sizes))
        mine = draw(st.integers(25, 70))
        theirs = mine + draw(st.integers(-20, 20))
        tracks.append(other | {k: other[k] - other[k][theirs] + ego[k][mine] for k in "xy"})
    return scene(*tracks)


shields = st.builds(
    Shield,
    shape=st.sampled_from(["box", "circle", "circles"]),
    margin_long_m=st.floats(0.01, 1),
    margin_lat_m=st.floats(0.01, 1),
    tail_ticks=st.integers(0, 20),
    ignore_followers=st.booleans(),
)


def broken_promises(recording, shield, forecast="route", ticks=5, smooth=False):
    """How many random drivers hit, on a feasible option, what was no follower a tick before."""
    env = DrivingBatch([recording], DRIVERS, traffic="replay", forecast=forecast, max_ticks=90)
    executor, rng = (
        OptionsExecutor(env, VelocityPlanner(ticks=ticks, shield=shield, smooth=smooth)),
        np.random.default_rng(0),
    )
    executor.reset(options=[{"ego": 0}] * DRIVERS)
    excuses_followers = shield is None or shield.ignore_followers
    followers, broken = {}, 0

    def note_followers(rows):
        for row in rows:
            ego, *others = env.simulator.vehicles[row, : env.simulator.counts[row]]
            if env.simulator.agents["status"][row] == DRIVING and excuses_followers:
                followers[row] = {one["track_id"] for one in others if follows(ego, one)}

    rows = np.arange(DRIVERS)
    note_followers(rows)
    while len(rows):
        mask = executor.mask[rows]
        eagerness = (
            rng.random(mask.shape) * np.arange(1, mask.shape[1] + 1) ** 2
        )  # or most would stand still
        decisions = executor.step((eagerness * mask).argmax(axis=1), rows, on_tick=note_followers)
        for row in rows[decisions.terminated & ~decisions.forced]:
            hit = executor.infos[row].get("other_track_id")
            broken += hit is not None and hit not in followers.get(row, ())
        rows = rows[~decisions.ended]
    return broken


@given(traffic(), shields, st.integers(1, 12), st.booleans())
def test_with_known_routes(recording, shield, ticks, smooth):
    assert broken_promises(recording, shield, ticks=ticks + smooth, smooth=smooth) == 0


@given(traffic(others_turn=False), shields)
def test_with_headings_alone_where_the_others_go_straight(recording, shield):
    assert broken_promises(recording, shield, "heading") == 0


@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@pytest.mark.parametrize(
    ("shield", "forecast"),
    [(None, "route"), (Shield(margin_long_m=0, margin_lat_m=0, tail_ticks=0), "heading")],
    ids=["no shield", "a wrong forecast"],
)
def test_the_same_traffic_breaks_the_promise_with(shield, forecast):
    search = settings(phases=[Phase.generate], max_examples=300)
    found = find(traffic(), lambda one: broken_promises(one, shield, forecast), settings=search)
    assert broken_promises(found, Shield()) == 0
