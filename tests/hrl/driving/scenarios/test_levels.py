import numpy as np
import pytest

from hrl.driving import DrivingBatch, evaluate_driving, evaluate_shared
from hrl.driving.recordings.loading import as_recordings
from hrl.driving.simulator.levels import pairs_apart
from tests.scenario_files import bridge, drive, scenario, track, write_waymo

pytest.importorskip("google_crc32c")


@pytest.fixture
def read(tmp_path):
    return lambda *records: as_recordings(write_waymo(tmp_path / "a.tfrecord", *records))


@pytest.mark.parametrize("evaluate", [evaluate_driving, evaluate_shared])
def test_cars_collide_at_a_crossing_but_not_at_a_bridge(read, evaluate):
    rows = evaluate(read(bridge(0), bridge(6), bridge(-5)), "expert", traffic="replay").rows
    found = [(row["outcome"], row["any_overlap"]) for row in rows]
    assert found == [("collision", True)] * 2 + [("arrived", False)] * 4


def test_an_ego_does_not_see_those_on_another_level(read):
    env, rows = DrivingBatch(read(bridge(0), bridge(6)), 4), np.arange(4)
    env.reset(rows, [0] * 4, [{"ego": ego} for ego in range(4)])
    assert env.snapshot(rows).counts.tolist() == [2, 2, 1, 1]


def test_two_others_that_pass_over_each_other_are_no_overlap(read):
    (row, *_) = evaluate_driving(read(bridge() + track(0, drive((-36, 60), (8, 0)))), "expert").rows
    assert (row["track_id"], row["any_overlap"]) == (0, False)


@pytest.mark.parametrize(("kind", "speed", "counts"), [(2, 1, False), (1, 0, False), (1, 1, True)])
def test_a_pedestrian_overlaps_only_with_a_vehicle_that_moves(read, kind, speed, counts):
    walker, other = (
        track(2, drive((0, 20), (0.5, 0)), 2),
        track(3, drive((0, 20), (speed, 0)), kind),
    )
    recordings = read(scenario("id", track(1, drive((0, 0), (8, 0))), walker, other))
    assert evaluate_driving(recordings, "expert").rows[0]["any_overlap"] == counts


def test_a_steep_street_has_one_level(read):
    uphill = drive((0, 0, 0), (5, 0, 1.75))
    parked = [drive((x, 3, 0.35 * x), (0, 0)) for x in (-11, -9, 0, 9, 20, 56)]
    assert not len(pairs_apart(read(scenario("hill", *map(track, range(7), [uphill, *parked])))))


def test_tracks_that_also_meet_on_one_level_are_not_apart(read):
    down_the_ramp = drive((0, -8, 6), (0, 8), range(20))
    down_the_ramp |= {
        n: one | {"z": 0.0} for n, one in drive((0, -8), (0, 8), range(20, 25)).items()
    }
    below = track(1, drive((-36, 0), (8, 0)))
    assert not len(pairs_apart(read(scenario("ramp", below, track(2, down_the_ramp)))))
