"""`edit_recording`, and the recording that a snapshot names."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import DrivingBatch, Observer, SteeringBatch, TrafficSnapshot
from hrl.driving.recordings import edit_recording, synthetic_highway
from hrl.errors import InputError
from hrl.rollouts import rollout
from planners import VelocityPlanner
from tests.toys import scene, straight

CARS = scene(straight(first=10), straight(y=9, speed=3, frames=40, first=25))


@given(st.integers(-50, 50), st.floats(0.1, 10), st.integers(0, 98))
def test_a_changed_track_keeps_to_its_line_and_to_its_speeds(delay, pace, start):
    edited = edit_recording(CARS, delay={1: delay}, speed={1: pace}, start={1: start})
    x, speed = edited.x[edited.rows(0)], edited.speed[edited.rows(0)]
    assert edited.first_frame.tolist() == [10 + start + delay, 25]
    assert np.allclose(x, 0.5 * start + 0.5 * pace * np.arange(len(x)))
    assert 49.5 - 0.5 * pace - 1e-6 <= x[-1] <= 49.5 + 1e-6
    assert np.allclose(speed, 5 * pace)
    assert np.array_equal(edited.x[edited.rows(1)], CARS.x[CARS.rows(1)])


def test_a_copy_gets_a_new_id_and_outlives_its_original():
    edited = edit_recording(CARS, add={2: -5}, remove=[2])
    assert (edited.track_ids.tolist(), edited.first_frame.tolist()) == ([1, 3], [10, 20])
    assert np.array_equal(edited.y[edited.rows(1)], np.full(40, 9))


def test_a_heading_is_not_turned_the_long_way_round():
    west = straight(heading=np.pi, frames=4) | {"heading": np.array([3.1, -3.1, 3.1, -3.1])}
    assert (np.cos(edit_recording(scene(west), speed={1: 0.5}).heading) < -0.99).all()


@pytest.mark.parametrize(
    "change", [{"remove": [1, 2]}, {"add": {7: 0}}, {"delay": {1: 0.5}}, {"start": {2: 39}}]
)
def test_an_impossible_change_is_refused(change):
    with pytest.raises(InputError):
        edit_recording(CARS, **change)


@pytest.mark.parametrize("forecast", ["route", "heading"])
def test_a_feature_can_look_up_its_recording_and_frame(forecast):
    table = {("here", 4): 100, ("there", 4): 200}

    def looked_up(snapshot):
        keys = zip(snapshot.location, snapshot.recording, strict=True)
        return np.array([table[key] for key in keys]) + snapshot.frame

    recordings = [replace(CARS, number=4, location=name) for name in ("here", "there")]
    observer = Observer(features=[looked_up])
    env = DrivingBatch(recordings, 2, observer=observer, forecast=forecast)
    starts, planner = [{"ego": 3}, {"ego": 0}], VelocityPlanner()
    episodes = rollout(
        env, lambda seen: seen.mask.argmax(1), planner, reset_options=starts, max_episode_ticks=8
    )
    column = observer.space.features.index("looked_up")
    assert [one.trajectory.obs[:, column].tolist() for one in episodes] == [
        list(range(225, 234)),
        list(range(110, 119)),
    ]


def test_joined_snapshots_keep_their_recordings_and_a_made_one_has_none():
    parts = []
    for number in 5, 2:
        env = SteeringBatch([synthetic_highway(0, 10, number)], 2)
        env.reset(np.arange(2), [0, 1], [None, None])
        parts.append(env.snapshot(np.arange(2)))
    assert type(parts[0]).concatenate(parts).take(np.array([3, 0])).recording.tolist() == [2, 5]
    with pytest.raises(InputError, match="does not come from a recording"):
        _ = TrafficSnapshot(*parts[0].arrays).frame
