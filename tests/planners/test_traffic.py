"""`Traffic` and its reservations: the promise, progress, entering, and the two ways to run it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hrl.driving import DrivingBatch, Observer, Traffic, TrafficDriver, evaluate_traffic
from hrl.driving.recordings import random_trips, synthetic_roundabout, synthetic_town
from hrl.driving.reserving.clearance import Scratch
from hrl.driving.scoring.flow import contests
from hrl.errors import InputError
from hrl.multiagent import JointExecutor
from hrl.runtime.state import capture, revive
from planners import LaneFollower, TrafficPlanner
from tests import check_proof
from tests.maps import ROW, TWO_LANES, left_turn, line, on, road_of, through, town
from tests.planners import hostile_traffic as hostile

SEES = Observer("lanes", motion=True)
CROSSING = road_of(line(-60, 60), line(-60j, 60j))
STREET = road_of(line(0, 200))


def later(track, ticks):
    return track | {"frame": track["frame"] + ticks}


def parked(place, ticks=2000):
    one = {name: column[:1].repeat(ticks) for name, column in through(place, place + 9).items()}
    return one | {"speed": np.zeros(ticks), "frame": np.arange(ticks)}


def flat_out(seen):
    """The fastest option that keeps the lane, up to 12 m/s."""
    options = np.arange(seen.mask.shape[1])
    liking = np.where(options <= np.where(seen.obs[:, :1] < 12, 44, 33), options, -options)
    return np.where(seen.mask, liking, -np.inf).argmax(axis=1)


def drive(recording, policy=None, planner=None, **settings):
    planner = planner or TrafficPlanner()
    policy = policy or LaneFollower(planner)
    return evaluate_traffic([recording], policy, planner, observer=SEES, **settings)


@pytest.fixture(scope="module")
def dense():
    return hostile.synthetic()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("place", range(3))
def test_hostile_drivers_never_overlap(dense, place, seed):
    counts = hostile.trial(dense[place], seed, plays=6, by_tick=seed == place)
    assert counts["overlaps"] == 0
    assert counts["trips"] > 50
    assert counts["metres"] > 20 * counts["trips"]


@pytest.mark.parametrize("place", range(3))
def test_nor_do_they_when_they_dodge_an_ego(dense, place):
    counts = hostile.trial_with_outsider(dense[place], 0, scenes=6)
    assert counts["overlaps"] == 0
    assert counts["beside_outsiders"] > 50


def test_a_reservation_brakes_no_harder_than_a_vehicle_can():
    def fastest(seen):
        last = 44 - seen.mask[:, 44::-1].argmax(axis=1)
        return np.where(seen.mask[:, :45].any(axis=1), last, seen.mask.argmax(axis=1))

    racer = later(through(5, 1400, speed=85), 1)
    test = drive(on(road_of(line(0, 1500)), through(420, 480, speed=2), racer), fastest)
    assert (test.rows[1]["wait_ticks"], test.metrics["collision_rate"]) == (0, 0)
    with pytest.raises(InputError, match="enters at 99 m/s"):
        drive(on(road_of(line(0, 1500)), through(5, 1400, speed=99)))


@pytest.mark.parametrize("place", range(3))
def test_without_reservations_they_do(dense, place):
    assert hostile.trial(dense[place], 0, plays=2, reserves=False)["overlaps"] > 0


def test_each_step_that_the_long_check_takes_out_is_still_in_the_code():
    for edits in (check_proof.MUTANTS | check_proof.TRAFFIC_MUTANTS).values():
        for file, old, _ in edits:
            assert (check_proof.PROJECT / file).read_text("utf-8").count(old) == 1, old


def test_the_judge_sees_an_overlap_only_at_one_time_and_place():
    box = [0, 0, 0, 0, 4, 2]
    others = (
        [0, 3.9, 0, 0, 4, 2],
        [0, 4.1, 0, 0, 4, 2],
        [1, 0, 0, 0, 4, 2],
        [0, 0, 2.9, np.pi / 2, 4, 2],
    )
    assert [hostile.overlaps(np.array([box, one])) for one in others] == [1, 0, 0, 1]


@pytest.mark.parametrize(("reserves", "outcome"), [(True, "arrived"), (False, "collision")])
def test_of_two_who_want_one_gap_both_get_through(reserves, outcome):
    both = on(CROSSING, through(-55, 55), through(-55j, 55j))
    test = drive(both, flat_out, TrafficPlanner(reserves=reserves))
    assert [row["outcome"] for row in test.rows] == [outcome] * 2
    assert test.metrics["hard_brake_rate"] == 0


def test_two_who_merge_side_by_side_do_not_wedge():
    ramp = left_turn(-20 + 20j, 20, -1j)
    road = road_of(line(-60, 0), line(-20 + 60j, ramp[0]), ramp, line(0, 60))
    for ticks in range(0, 40, 4):
        tracks = later(through(-58, 55), 30 + ticks), through(-20 + 58j, ramp, 55)
        assert drive(on(road, *tracks), flat_out).metrics["arrival_rate"] == 1


def test_a_ring_does_not_fill_up(dense):
    test = drive(replace(dense[0], first_frame=dense[0].first_frame // 2), flat_out, max_ticks=9000)
    assert test.metrics["arrival_rate"] > 0.97


def test_a_vehicle_waits_to_enter_and_its_time_runs_from_its_humans_entry():
    test = drive(on(STREET, through(5, 190), through(5, 190)), max_ticks=100)
    first, second = test.rows
    assert first["wait_ticks"] == 0 < second["wait_ticks"]
    assert [row["outcome"] for row in test.rows] == ["timeout"] * 2
    assert second["ticks"] == 100 - second["wait_ticks"]
    assert test.metrics["trip_time_ratio"] == pytest.approx(200 / (2 * 369))
    assert test.metrics["vehicles_mean"] == 1


@pytest.mark.parametrize(("patience_s", "outcome"), [(4, "arrived"), (200, "timeout")])
def test_a_policy_that_would_only_stand_is_made_to_set_off(patience_s, outcome):
    def slowest(seen):
        return 30 + seen.mask[:, 30:].argmax(axis=1)

    test = drive(on(STREET, through(5, 50)), slowest, TrafficPlanner(patience_s=patience_s))
    assert test.rows[0]["outcome"] == outcome


def test_a_vehicle_steers_round_a_parked_one():
    test = drive(on(STREET, through(5, 150), parked(80 - 1.7j)))
    assert [row["outcome"] for row in test.rows] == ["arrived"]


def test_a_parked_vehicle_does_not_appear_on_a_reservation():
    test = drive(on(STREET, through(5, 150), later(parked(12, 100), 10)))
    assert test.metrics["collision_rate"] == 0


def test_one_whose_human_leaves_the_road_or_has_no_route_is_driven():
    detour, wrong = through(5, 50, 60 + 9j, 70, 100), later(through(5, 100, 100 + 20j), 400)
    road = road_of(line(0, 200), line(200 + 20j, 20j))
    test = drive(on(road, detour, wrong))
    assert test.metrics["egos_left_out"] == 0
    assert [row["outcome"] for row in test.rows] == ["arrived"] * 2
    assert test.rows[1]["end_x_m"] == pytest.approx(98, abs=1.5)


def test_the_expert_enters_on_time_and_keeps_every_order():
    metrics = evaluate_traffic([synthetic_roundabout(seconds=60)], "expert").metrics
    assert (metrics["wait_mean_s"], metrics["collision_rate"]) == (0, 0)
    assert metrics["same_order_rate"] == 1
    assert 0.95 < metrics["trip_time_ratio"] <= 1


def test_a_contest_is_between_those_who_cross_at_about_one_time():
    east, north = (np.c_[one["x"], one["y"]] for one in (through(-50, 50), through(-50j, 50j)))
    ((first, second, place),) = contests([(20, east), (0, north)])
    assert (first, second, np.hypot(*place) < 2) == (1, 0, True)
    assert not list(contests([(60, east), (0, north)]))
    assert not list(contests([(20, east), (0, east)]))


def test_the_same_order_rate_sees_an_order_that_is_turned_round():
    fast, slow = later(through(-55, 55, speed=11), 0), through(-35j, 55j, speed=5)
    assert drive(on(CROSSING, fast, slow), planner=None).metrics["same_order_rate"] == 0


def test_the_trajectories_hold_each_vehicles_own_ticks_once(tmp_path):
    test = drive(
        on(TWO_LANES, later(through(5, 90), 7), later(through(4j, 90 + 4j), 20)),
        trajectories=tmp_path / "t",
    )
    table = pd.read_parquet(tmp_path / "t")
    assert table.is_ego.all()
    assert table.groupby("track_id").frame.min().tolist() == [7, 20]
    assert table.groupby("episode").size().tolist() == [row["ticks"] + 1 for row in test.rows]


def test_running_ahead_gives_the_decisions_of_going_tick_by_tick():
    def played(observe_ticks):
        env = Traffic([synthetic_town(seconds=40)], observer=SEES, standing_reward=-1)
        planner = TrafficPlanner()
        executor = JointExecutor(env, {"vehicle": planner}, observe_ticks=observe_ticks)
        return executor.rollout({"shared": LaneFollower(planner)}, seed=0)["vehicle"]

    for one, other in zip(played(True), played(False), strict=True):
        slow, fast = one.decisions, other.decisions
        assert np.array_equal(slow.obs, fast.obs)
        assert replace(slow, tick_obs=fast.tick_obs) == fast


@pytest.mark.parametrize("observe_ticks", [True, False])
def test_the_reward_for_lagging_sums_up_to_the_last_gap(observe_ticks):
    def brake(seen):
        return np.full(len(seen.rows), 30)

    planner = TrafficPlanner(patience_s=99)
    env = Traffic([on(STREET, through(5, 190))], observer=SEES, lag_reward=-2, max_ticks=100)
    executor = JointExecutor(env, {"vehicle": planner}, observe_ticks=observe_ticks)
    (episode,) = executor.rollout({"shared": brake})["vehicle"]
    gap = -np.cumsum(episode.decisions.tick_acts[:, 0] / 10).sum() / 10  # the human keeps its speed
    assert gap > 40
    assert episode.statistics["return"] == pytest.approx(-2 * (gap - 30 / 2), abs=1.5)


def test_what_is_left_from_another_vehicles_check_changes_nothing(dense, monkeypatch):
    def used(cls, ledger, fresh=Scratch.of):
        (own := fresh(ledger)).made.view(np.uint8)[:] = 1
        own.heeded[:] = own.due[:] = own.slack[:] = 1
        return own

    clean = hostile.trial(dense[2], 0, plays=2)
    monkeypatch.setattr(Scratch, "of", classmethod(used))
    assert hostile.trial(dense[2], 0, plays=2) == clean


def test_its_state_can_be_stored_in_the_middle_of_options():
    def feed():
        env = Traffic([synthetic_town(seconds=40)], 3, observer=SEES, window_ticks=100)
        return JointExecutor(env, {"vehicle": TrafficPlanner()}, seed=0, observe_ticks=False)

    first, second = feed(), feed()
    first.feeds["shared"].collect(flat_out, 100)
    revive(capture(first), second)
    went_on, again = (one.feeds["shared"].collect(flat_out, 200) for one in (first, second))
    assert [one for one, _ in went_on] == [one for one, _ in again]


def test_a_rule_of_ones_own_holds():
    def slow(snapshot, accel, seconds):
        return snapshot.ego_speed[:, None] + accel * seconds <= 7

    test = drive(on(STREET, through(5, 190)), flat_out, TrafficPlanner(rules=[slow]))
    assert 6 < test.episodes[0].info["drive"].speed.max() <= 7.01


def test_an_egos_leader_is_there_from_the_first_tick():
    planner, recording = TrafficPlanner(), on(STREET, through(5, 150), through(13, 190))
    env = DrivingBatch([recording], traffic=TrafficDriver(LaneFollower(planner), planner))
    env.reset(np.array([0]), [0], [{"ego": 0}])
    assert env.simulator.counts.tolist() == [2]


def meeting(recording, policy):
    """The outcome of an ego, the first track, that keeps its speed among others with a policy."""
    env = DrivingBatch([recording], traffic=TrafficDriver(policy, TrafficPlanner()))
    env.reset(ROW, [0], [{"ego": 0}])
    while not (infos := env.step(ROW, np.zeros((1, 1), np.float32)).infos):
        pass
    return infos[0]["outcome"]


@pytest.mark.parametrize("ahead_m", [-2, 2, 4])
def test_nobody_steers_into_an_ego_beside_them(ahead_m):
    def to_the_right(seen):
        aim, target = np.divmod(np.arange(seen.mask.shape[1]), 15)
        return np.where(seen.mask, -aim - 9 * abs(target - 7), -np.inf).argmax(axis=1)

    neighbour = through(9 + ahead_m + 3j, 95 + 3j)
    assert meeting(on(TWO_LANES, through(9, 90), neighbour), to_the_right) == "arrived"


@pytest.mark.parametrize("ticks", range(0, 40, 8))
def test_traffic_brakes_for_an_ego_that_will_cross(ticks):
    tracks = later(through(-40j, 40j, speed=9), ticks), through(-55, 55, speed=9)
    assert meeting(on(CROSSING, *tracks), flat_out) == "arrived"


def test_an_ego_on_a_path_is_presumed_to_keep_to_it():
    planner, bent = TrafficPlanner(), through(-10, 0, 40j, speed=9)
    driver = TrafficDriver(LaneFollower(planner), planner)
    env = DrivingBatch([on(CROSSING, bent, through(20, 55))], traffic=driver)
    env.reset(ROW, [0], [{"ego": 0}])
    presumed = env._others._host._ledger.held[0]["path"]
    assert presumed[20, :2] == pytest.approx([0, 8], abs=0.7)


def test_a_parked_vehicle_stays_though_it_counts_as_an_ego():
    recording = replace(on(STREET, through(5, 150), parked(80 - 1.7j)), parked_egos=True)
    (episode,) = drive(recording).episodes
    assert episode.info["drive"].y.max() > 0.3


def test_random_trips_fill_a_map_and_are_not_compared_with_humans():
    trips = random_trips(town(3), per_minute=30, seconds=60)
    metrics = drive(trips).metrics
    assert (len(trips), metrics["collision_rate"], metrics["egos_left_out"]) == (30, 0, 0)
    assert metrics["arrival_rate"] > 0.9
    assert metrics["told_apart"] is metrics["rwse_10s_all_m"] is metrics["same_order_rate"] is None
    with pytest.raises(InputError, match="no lane on which a trip"):
        random_trips(road_of(line(0, 15)))


def test_it_passes_pettingzoos_tests():
    checks = pytest.importorskip("pettingzoo.test")
    from hrl.driving.envs.parallel import ParallelTraffic

    def make():
        return ParallelTraffic(TrafficPlanner(), [synthetic_town(seconds=15)], max_ticks=80)

    checks.parallel_api_test(make(), num_cycles=100)
    checks.parallel_seed_test(make, num_cycles=30)
    (env := make()).reset(seed=0)
    outcomes = []
    while env.agents:
        infos = env.step(dict.fromkeys(env.agents, 44))[4]
        outcomes += [info["outcome"] for info in infos.values() if "outcome" in info]
    assert len(outcomes) == len(env.possible_agents)
    assert "collision" not in outcomes
