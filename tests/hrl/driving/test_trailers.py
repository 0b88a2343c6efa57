from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import DrivingBatch, evaluate_driving, evaluate_shared
from hrl.driving.recordings import Recording
from hrl.runtime.state import capture, revive
from planners import Cruise, ShieldedCruise, VelocityPlanner

TRUCK, TRAILER, CAR = 1, 2, 3


def convoy(trailer_from=0, gap_m=1.0):
    """A truck, its trailer and a car 60 m behind, each 6 m long and at 10 m/s."""
    tracks = [(TRUCK, 0, 0.0), (TRAILER, trailer_from, -6 - gap_m), (CAR, 0, -60.0)]
    rows = np.array([(n, frame, x + frame) for n, first, x in tracks for frame in range(first, 50)])
    columns = dict(zip(("track_id", "frame", "x"), rows.T, strict=True))
    for name, value in {"y": 0, "heading": 0, "speed": 10, "length": 6, "width": 2}.items():
        columns[name] = np.full(len(rows), float(value))
    return Recording.from_rows(0, columns | {"is_vehicle": columns["track_id"] != TRAILER})


def present(env, row):
    snapshot = env.snapshot(np.array([row]))
    return set(snapshot.vehicles["track_id"][row, : snapshot.counts[row]].tolist())


@pytest.mark.parametrize("trailer_from", [0, 5])
def test_a_slow_truck_is_not_hit_by_its_own_trailer(trailer_from):
    recordings, planner = [convoy(), convoy(trailer_from)], VelocityPlanner(shield=None)
    for evaluation in (
        evaluate_driving(recordings, Cruise()),
        evaluate_driving(recordings, ShieldedCruise(planner), planner),
        evaluate_shared(recordings, Cruise()),
    ):
        assert [row["outcome"] for row in evaluation.rows] == ["arrived"] * 4


def test_an_obstacle_that_is_far_behind_or_narrow_is_no_trailer():
    for recording in (convoy(gap_m=5), replace(convoy(), width=np.array([2, 0.6, 2]))):
        assert evaluate_driving([recording], Cruise()).rows[0]["other_track_id"] == TRAILER


def test_other_egos_see_the_trailer_also_after_a_checkpoint():
    rows, recordings = np.arange(2), [convoy(trailer_from=2)]
    env = DrivingBatch(recordings, 2)
    env.reset(rows, [0, 0], [{"ego": 0}, {"ego": 1}])
    env = revive(capture(env), DrivingBatch(recordings, 2))
    for _ in range(3):
        env.step(rows, np.zeros((2, 1)))
    assert [present(env, row) for row in rows] == [{TRUCK, CAR}, {TRUCK, TRAILER, CAR}]
