"""Many vehicles of one scene steer at once."""

from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import Observer, Traffic, evaluate_steering, evaluate_traffic
from hrl.driving.recordings import synthetic_highway
from hrl.driving.scoring.traffic_play import TrafficPlay
from hrl.multiagent import JointExecutor
from hrl.runtime.threads import sharing_rows
from planners import LaneFollower, LanePlanner, TrafficPlanner
from tests.maps import line, on, road_of, through

RULE, RESERVING = LaneFollower(LanePlanner()), LaneFollower(TrafficPlanner())
SEES = Observer("lanes", motion=True)
LONG_ROAD = road_of(*(line(x + y, x + 200 + y) for x in range(0, 1000, 200) for y in (0, 4j)))


def test_vehicles_that_never_meet_steer_as_each_does_alone():
    recording = on(LONG_ROAD, through(10, 60, 90 + 4j, 130 + 4j), through(700 + 4j, 780 + 4j))
    shared = evaluate_traffic([recording], RULE, RULE.planner, reserved_entry=False)
    single = evaluate_steering([recording], RULE, RULE.planner)
    assert all(a.items() <= b.items() for a, b in zip(single.rows, shared.rows, strict=True))
    assert [row["lane_changes"] for row in shared.rows] == [1, 0]


def test_a_steering_follower_brakes_for_a_steering_leader_only_behind_the_shield():
    def fastest_but_for_the_leader(seen):
        kept = seen.mask[:, 24:36]  # the options with the aim `keep`, from the slowest on
        is_leader = seen.snapshot.ego["track_id"] == 2
        chosen = np.where(is_leader, kept.argmax(axis=1), 11 - kept[:, ::-1].argmax(axis=1))
        return np.where(kept.any(axis=1), 24 + chosen, seen.mask.argmax(axis=1))

    recording = on(road_of(line(0, 400)), through(10, 300), through(50, 300))
    for planner, outcome in (LanePlanner(), "timeout"), (LanePlanner(shield=None), "collision"):
        test = evaluate_traffic(
            [recording], fastest_but_for_the_leader, planner, reserved_entry=False, max_ticks=150
        )
        assert [row["outcome"] for row in test.rows] == [outcome] * 2


@pytest.fixture(scope="module")
def crowd():
    """Forty vehicles on a kilometre, at different speeds, each with a goal of its own."""
    rng = np.random.default_rng(0)
    starts = np.arange(40) // 2 * 38 + 10 + rng.uniform(0, 20, 40) + 4j * (np.arange(40) % 2)
    tracks = [through(z, z + 150, speed=rng.uniform(2, 20)) for z in starts]
    env = Traffic([on(LONG_ROAD, *tracks)], reserved_entry=False)
    env.admit()
    env.step({})
    return env.snapshot("vehicle", env.admit()["vehicle"][0])


def as_only_ego(crowd, row):
    """The scene as a steering env with one ego would show it: no other vehicle has a path."""
    one = crowd.take(np.array([row]))
    return replace(one, vehicles=one.others()[0])


def test_each_ego_of_a_crowd_sees_and_may_do_what_it_would_as_the_only_ego(crowd):
    assert len(crowd) == 40
    for ask in Observer("lanes"), RULE.planner.feasible:
        alone = [ask(as_only_ego(crowd, row)) for row in range(len(crowd))]
        np.testing.assert_array_equal(ask(crowd), np.concatenate(alone))
    assert len(np.unique(RULE.planner.feasible(crowd), axis=0)) > 3


def test_an_ego_is_not_shown_the_routes_of_the_other_egos(crowd):
    others, present = crowd.others()
    assert (crowd.ego["path_points"] > 0).all()
    assert not others["path_points"][present].any()


def test_with_forecasts_by_heading_no_array_holds_another_egos_route(crowd):
    one = crowd.take(np.array([7])).without_routes()
    assert (np.count_nonzero(one.vehicles["path_points"]), len(one.routes)) == (1, 1)


def test_an_episodes_snapshots_are_those_that_its_planner_saw():
    recording = on(LONG_ROAD, through(10, 90, speed=9), through(30, 100, speed=3))
    play = TrafficPlay([recording], RESERVING.planner, redecide_forced=False, observer=SEES)
    episodes, feasible = play.play(RESERVING), RESERVING.planner.feasible
    decisions, snapshots = episodes[0].decisions, play.snapshots_of(episodes, [0])[0]
    for tick, obs, mask in zip(decisions.first_tick, decisions.obs, decisions.mask, strict=True):
        np.testing.assert_array_equal(SEES(snapshots[tick])[0], obs)
        np.testing.assert_array_equal(feasible(snapshots[tick])[0, :-1], mask[:-1])


def test_the_number_of_threads_changes_nothing():
    def played(threads):
        recordings = [synthetic_highway(seconds=20)]
        env = Traffic(recordings, 70, observer=SEES, window_ticks=60, max_ticks=30)
        executor = JointExecutor(env, {"vehicle": RESERVING.planner})
        with sharing_rows(threads):
            episodes = executor.rollout({"shared": RESERVING}, plays=70, seed=0)["vehicle"]
        return np.concatenate([one.decisions.tick_obs for one in episodes])

    np.testing.assert_array_equal(played(1), played(3))
