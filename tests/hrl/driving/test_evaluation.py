import math

import numpy as np
import pandas as pd
import pytest

from hrl.driving import evaluate_shared
from hrl.driving.scoring.metrics import METRICS, accel_jsd
from hrl.driving.scoring.public import evaluate_driving, record_driving
from hrl.errors import InputError
from planners import Cruise, Idm
from tests.toys import always, scene, straight


def test_the_divergence_is_in_nats_over_bins_centred_on_zero():
    assert accel_jsd(np.array([-0.24, 0.24]), np.zeros(5)) == 0
    assert accel_jsd(np.array([0.26]), np.zeros(5)) == pytest.approx(math.log(2))
    divergence = accel_jsd(np.array([0, 0.5]), np.array([0]))
    ours, theirs = 0.5 * math.log(0.5 / 0.75) + 0.5 * math.log(0.5 / 0.25), math.log(1 / 0.75)
    assert divergence == pytest.approx((ours + theirs) / 2)


def test_metrics_by_hand():
    # Cruise takes the first from 4 m/s towards 6, and the second is too short for the RWSE.
    recording = scene(straight(speed=4, frames=201), straight(y=50, speed=6, frames=50))
    metrics, (first, second), _ = evaluate_driving([recording], Cruise())
    speed = 6 - 2 * 0.9 ** np.arange(first["ticks"] + 1)
    assert tuple(metrics) == METRICS
    assert metrics["rwse_10s_m"] == pytest.approx(0.05 * (speed[:100] + speed[1:101]).sum() - 40)
    assert metrics["speed_error_mps"] == pytest.approx((speed.mean() - 4) / 2)
    assert metrics["distance_m"] == pytest.approx((80 + 29.4) / 2)
    assert (metrics["arrival_rate"], metrics["success_rate"], metrics["hard_brake_rate"]) == (
        1,
        1,
        0,
    )
    assert second["error_10s_m"] is None


@pytest.mark.parametrize(("accel", "hard"), [(-3.0, 0), (-3.1, 1)])
def test_hard_braking_is_below_3(accel, hard):
    metrics, _, _ = evaluate_driving([scene(straight())], always(accel), max_ticks=30)
    assert (metrics["hard_brake_rate"], metrics["timeout_rate"], metrics["rwse_10s_m"]) == (
        hard,
        1,
        None,
    )


@pytest.mark.parametrize(
    ("accel", "other", "cause"),
    [
        (0, straight(x=20, speed=1), "at_fault"),
        (0, straight(x=20, y=-20, heading=math.pi / 2), "at_fault"),
        (0, straight(x=-10, speed=9), "rear_ended"),
        (0, straight(x=12, speed=1, first=15), "spawned_upon"),
        (-10, straight(x=20, heading=math.pi), "blocking"),
        (-10, straight(x=1, y=-20, heading=math.pi / 2), "blocking"),
        (-10, straight(x=-20), "standing"),
    ],
)
def test_who_is_at_fault(accel, other, cause):
    _, rows, _ = evaluate_driving([scene(straight(), other)], always(accel), traffic="replay")
    assert (rows[0]["outcome"], rows[0]["cause"]) == ("collision", cause)


def stop_on_the_x_axis(seen):
    snapshot = seen.snapshot
    return np.where(snapshot.vehicles["cos"][snapshot.scene, snapshot.slot] > 0.9, -10, 0)[:, None]


@pytest.mark.parametrize("evaluate", [evaluate_driving, evaluate_shared])
def test_a_vehicle_that_stops_across_a_path_is_blocking_and_not_at_fault(evaluate):
    crossing, far = straight(x=1, y=-20, heading=math.pi / 2), straight(y=90, heading=math.pi)
    recording = scene(straight(), crossing, far)
    metrics, rows, _ = evaluate([recording], stop_on_the_x_axis, traffic="replay")
    assert rows[0]["cause"] == "blocking"
    assert metrics["blocking_collision_rate"] == pytest.approx(1 / 3)
    assert metrics["at_fault_collision_rate"] == (evaluate is evaluate_shared) / 3  # the other


@pytest.mark.parametrize("evaluate", [evaluate_driving, evaluate_shared])
def test_the_error_over_all_egos_leaves_one_that_ended_early_where_it_ended(evaluate):
    # At 1 m/s² the first covers its 75 m in 8.3 s, the second has 10 s, and the third's human not.
    lengths = {0: 151, 50: 401, 100: 100}
    recording = scene(*(straight(y=y, speed=5, frames=frames) for y, frames in lengths.items()))
    metrics, rows, _ = evaluate([recording], always(1.0))
    errors = [5 * 8.3 + 8.3**2 / 2 - 50, 10**2 / 2]
    assert [row["error_10s_all_m"] for row in rows] == [*map(pytest.approx, errors), None]
    assert metrics["rwse_10s_all_m"] == pytest.approx(math.hypot(*errors) / math.sqrt(2))
    assert metrics["rwse_10s_m"] == pytest.approx(errors[1])
    assert evaluate([scene(straight(frames=100))], always(0.0)).metrics["rwse_10s_all_m"] is None


def test_an_overlap_of_two_others_spoils_success_but_not_arrival():
    recording = scene(straight(y=50), straight(), straight(x=20, speed=1))
    _, rows, _ = evaluate_driving([recording], "expert", traffic="replay")
    assert (rows[0]["outcome"], rows[0]["any_overlap"]) == ("arrived", True)
    assert [one.terminal for one in record_driving([recording], traffic="replay")] == [1, 0, 0]


def test_trajectories_hold_every_vehicle_at_every_tick(roundabout, tmp_path):
    metrics, rows, _ = evaluate_driving([roundabout], Cruise(), trajectories=tmp_path / "t.parquet")
    table = pd.read_parquet(tmp_path / "t.parquet")
    assert " ".join(table) == "episode tick track_id is_ego x y heading speed length width"
    assert len(rows) > 32  # more than one batch
    for row, (_, episode) in zip(rows, table.groupby("episode"), strict=True):
        ego = episode[episode.is_ego]
        assert ego.tick.tolist() == list(range(row["ticks"] + 1))
        assert set(ego.track_id) == {row["track_id"]}
        assert row["other_track_id"] in {None, *episode[episode.tick == row["ticks"]].track_id}
    assert (metrics, rows) == evaluate_driving([roundabout], Cruise())[:2]


@pytest.mark.parametrize("evaluate", [evaluate_driving, evaluate_shared])
def test_a_number_of_threads_below_one_is_refused(evaluate):
    with pytest.raises(InputError, match="threads"):
        evaluate([scene(straight())], "expert", threads=-1)


def test_jittered_starts_follow_the_seed_and_are_those_of_the_trajectories(roundabout, tmp_path):
    def played(seed):
        settings = {"start_jitter_ticks": 40, "seed": seed, "trajectories": tmp_path / "t"}
        test = evaluate_driving([roundabout], Idm(), **settings)
        ticks = pd.read_parquet(tmp_path / "t")
        hit = {
            (row["episode"], row["other_track_id"], row["ticks"])
            for row in test.rows
            if row["cause"]
        }
        assert hit
        assert hit <= set(zip(ticks.episode, ticks.track_id, ticks.tick, strict=True))
        return [row["ticks"] for row in test.rows], ticks.x.sum()

    assert played(1) == played(1) != played(2)
