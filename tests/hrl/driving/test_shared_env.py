import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import SharedDriving, evaluate_driving, evaluate_shared
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.state import WAITING
from hrl.multiagent import JointExecutor
from planners import ShieldedCruise, VelocityPlanner
from tests.toys import scene, straight


def coast(seen):
    return np.zeros((len(seen.rows), 1))


def columns(test, *names):
    return [tuple(row[name] for name in names) for row in test.rows]


def test_vehicles_that_never_meet_drive_as_in_the_single_benchmark():
    recording = scene(straight(), straight(y=500, speed=2, first=30), straight(y=-500, first=400))
    rule = ShieldedCruise(VelocityPlanner())
    shared, single = (
        f([recording], rule, rule.planner) for f in (evaluate_shared, evaluate_driving)
    )
    assert [row | {"wait_ticks": 0} for row in single.rows] == shared.rows
    assert single.metrics.items() <= shared.metrics.items()


def test_both_vehicles_of_a_collision_count_and_leave():
    crossing = straight(x=25, y=-25, heading=np.pi / 2)
    test = evaluate_shared([scene(straight(), crossing, straight(first=20))], coast)
    assert columns(test, "outcome", "other_track_id") == [
        ("collision", 2),
        ("collision", 1),
        ("arrived", None),
    ]


def test_a_recorded_vehicle_that_is_hit_leaves_too():
    recording = scene(straight(), straight(x=25, y=-25, heading=np.pi / 2))
    env = SharedDriving([recording], controlled_share=0.5, traffic="replay")
    (episode,) = JointExecutor(env, {"vehicle": None}).rollout({"shared": coast}, seed=0)["vehicle"]
    assert episode.info["outcome"] == "collision"
    env.simulator.advance(np.array([0]))
    assert env.simulator.counts[0] == 0


def test_a_vehicle_waits_until_its_spot_is_free(tmp_path):
    recording = scene(straight(speed=2), straight(speed=1, first=5))
    test = evaluate_shared([recording], coast, trajectories=tmp_path / "t.parquet")
    (_, none), (outcome, wait) = columns(test, "outcome", "wait_ticks")
    assert (none, outcome) == (0, "arrived")
    assert wait in (15, 16)  # the first needs 20 ticks to move its own length
    figures = [test.metrics[key] for key in ("waited_rate", "wait_mean_s", "wait_max_s")]
    assert figures == pytest.approx([0.5, wait / 20, wait / 10])
    second = pd.read_parquet(tmp_path / "t.parquet").query("episode == 1 and tick == 0")
    assert list(zip(second.track_id, second.is_ego, strict=True)) == [(2, True), (1, False)]
    assert second.x.tolist() == pytest.approx([0, 0.2 * (5 + wait)])


def test_one_that_blocks_the_entry_runs_out_of_time_and_the_next_still_gets_its_episode():
    recording = scene(straight(speed=1), straight(first=5))
    test = evaluate_shared([recording], lambda seen: coast(seen) - 10, max_ticks=50)
    assert columns(test, "outcome", "ticks") == [("timeout", 50)] * 2
    assert test.rows[1]["wait_ticks"] == 46


def with_gap(ticks):
    """Two crossings, so far apart, and a parked car that is there for the first 200 ticks."""
    crossing = {"x": 25, "y": -27, "heading": np.pi / 2}
    tracks = [straight(first=t, **where) for t in (0, ticks) for where in ({}, crossing)]
    return scene(*tracks, straight(y=40, speed=0, frames=200))


@pytest.mark.parametrize("settings", [{}, {"controlled_share": 0.5, "start_jitter_ticks": 20}])
def test_a_gap_of_23_hours_is_skipped_with_the_same_episodes(settings, monkeypatch, tmp_path):
    rule, steps, step = ShieldedCruise(VelocityPlanner()), [], SharedDriving.step

    def run(gap):
        file, recordings = tmp_path / f"{gap}.parquet", [with_gap(gap), scene(straight())]
        test = evaluate_shared(recordings, rule, rule.planner, trajectories=file, **settings)
        return test.metrics, test.rows, pd.read_parquet(file).to_dict()

    monkeypatch.setattr(SharedDriving, "step", lambda *args: steps.append(1) or step(*args))
    skipped = run(23 * 36_000)
    assert len(steps) < 1200
    monkeypatch.setattr(SharedDriving, "_skip_idle_ticks", lambda *_: None)
    assert skipped == run(400)


@given(
    st.lists(st.integers(0, 400), min_size=2, max_size=5), st.integers(1, 500), st.integers(0, 99)
)
def test_fast_forward_equals_so_many_ticks(entries, ticks, seed):
    tracks = [straight(y=9 * n, frames=30, first=first) for n, first in enumerate(entries)]
    states = []
    for skips in (True, False):
        recordings, seats = [scene(*tracks), scene(straight())], len(tracks)
        simulator = Simulator(recordings, 1, seats, traffic="reactive", max_ticks=1000)
        status, zero = WAITING * (np.arange(seats) == seed % seats), np.zeros(1, np.int64)
        simulator.begin(zero, zero, zero - 1, status=status, due=ticks - 1, steers=False)
        for some in [ticks] if skips else [1] * ticks:
            simulator.advance(zero, some)
        present = simulator.vehicles[0, : simulator.counts[0]].tolist()
        states.append((present, simulator.scenes.tolist(), simulator.agents.tolist()))
    assert states[0] == states[1]


def test_training_windows_fall_where_there_is_traffic():
    # Of the windows that hold a vehicle, 90 in 110 hold the one that follows 10 ticks later too.
    tracks = [straight(y=delay, first=t + delay) for t in (0, 23 * 36_000) for delay in (0, 10)]
    env = SharedDriving([scene(*tracks)], 1000, window_ticks=100)
    env.reset(0, None)
    env.admit()
    chosen = env.simulator.agents["status"].reshape(1000, 4) == WAITING
    assert (chosen.sum(axis=1) == 2).mean() == pytest.approx(90 / 110, abs=0.04)
    assert chosen.mean(axis=0) == pytest.approx([50 / 110] * 4, abs=0.05)


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_the_humans_all_arrive(roundabout, share):
    metrics = evaluate_shared([roundabout] * 2, "expert", controlled_share=share).metrics
    assert metrics["episodes"] == 2 * round(share * len(roundabout))
    assert metrics["arrival_rate"] == 1
    assert metrics["rwse_10s_m"] < 0.5


def test_training_scenes_go_on_for_ever_with_each_stream_in_order(roundabout):
    env = SharedDriving([roundabout], 3, window_ticks=100, start_jitter_ticks=10)
    rule = ShieldedCruise(VelocityPlanner())
    feed = JointExecutor(env, {"vehicle": rule.planner}, seed=0).feeds["shared"]
    latest, ends = {}, 0
    for step, _ in feed.collect(rule, 1500):
        for row, stream in enumerate(step.stream):
            if stream in latest:
                np.testing.assert_array_equal(step.obs[row], latest.pop(stream))
            else:
                assert step.obs[row, 1] == 0  # it has driven nothing yet
            if not step.ended[row]:
                latest[stream] = step.next_obs[row]
        ends += step.ended.sum()
    assert ends > 25


def test_a_long_drive_is_measured_to_its_end():
    recording = scene(straight(speed=0.5, frames=1300), straight(y=9))
    row = evaluate_shared([recording], coast, max_ticks=10**9).rows[0]
    assert (row["ticks"], row["end_x_m"]) == pytest.approx((1299.5, 65), abs=0.6)
    assert row["mean_speed_mps"] == pytest.approx(0.5)
