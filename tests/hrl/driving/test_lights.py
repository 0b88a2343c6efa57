"""Traffic lights: what the ego sees, what the shield masks, and what the metrics count."""

from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import DrivingBatch, Observer, evaluate_driving, evaluate_steering
from hrl.driving.roads.road_map import Light
from hrl.driving.roads.signals import AMBER, FLASHING_RED, GREEN, OFF, RED, Signals
from planners import Foresight, LanePlanner, VelocityPlanner
from planners.driving.plans import evasive
from planners.driving.shields.lights import rate_at_lights
from tests.maps import ROW, left_turn, line, named, on, road_of, started, through

FRONT_M = 2.0  # of the vehicles' length of 4 m


def with_lights(road, *lanelets):
    """A light for each of these lanelets. All have their line across the road at x = 100."""
    lights = tuple(Light(str(one), (one,), len(road.kinds)) for one in lanelets)
    return replace(
        road,
        points=np.vstack([road.points, [(100, -2), (100, 2)]]),
        offsets=np.append(road.offsets, len(road.points) + 2),
        kinds=np.append(road.kinds, "stop_line"),
        crossings=np.vstack([road.crossings, [False, False]]),
        lights=lights,
    )


STREET = with_lights(road_of(line(0, 100), line(100, 200)), 0)
FORK = with_lights(road_of(line(0, 100), line(100, 200), left_turn(100, 20)), 1, 2)


def street(*spells, start=20, speed=10.0):
    """One car that ignores the light, which shows each state for so many ticks."""
    states = np.concatenate([np.full(ticks, state, np.uint8) for state, ticks in spells])
    return replace(on(STREET, through(start, 190, speed=speed)), signals=Signals(states[:, None]))


def hurry(recording, steers, smooth, shielded=True):
    """Test a driver that takes the feasible option nearest to 12 m/s, and knows no lights."""
    if steers:
        planner = LanePlanner(smooth=smooth, **({} if shielded else {"shield": None}))
    else:
        checks = {"foresight": Foresight()} if shielded else {"shield": None}
        planner = VelocityPlanner(smooth=smooth, **checks)

    def choose(seen):
        wanted = np.minimum(12 - seen.obs[:, :1], 2)
        misses = np.abs(planner.final_accelerations(seen.snapshot) - wanted)
        if steers:
            misses = np.hstack([misses + 100 * abs(aim - 2) for aim in range(5)])
        return np.where(seen.mask, np.pad(misses, [(0, 0), (0, 1)]), np.inf).argmin(axis=1)

    observer = Observer("lanes" if steers else "neighbours", motion=smooth)
    evaluate = evaluate_steering if steers else evaluate_driving
    return evaluate([recording], choose, planner, observer=observer)


def tick_of_crossing(test):
    return int(np.argmax(test.episodes[0].info["drive"].x + FRONT_M > 100))


@pytest.mark.parametrize(
    ("state", "shown"), [(OFF, 0), (GREEN, -1), (AMBER, 1.5), (RED, 2), (FLASHING_RED, 1)]
)
def test_the_steering_ego_sees_its_light_and_its_line(state, shown):
    env = started(street((state, 50), start=80))
    seen = named(env, env.first_obs)
    assert seen["rule_stop"] == shown
    assert seen["rule_line"] == pytest.approx(20, abs=0.01) or state == OFF


@pytest.mark.parametrize(("state", "gap"), [(GREEN, 25), (RED, 17)])
def test_on_a_path_a_red_light_looks_like_a_vehicle_behind_its_line(state, gap):
    env = DrivingBatch([street((state, 50), start=85)])
    assert named(env, env.reset(ROW, [0], [None])[0][0])["leader_gap"] == pytest.approx(gap)


@pytest.mark.parametrize("steers", [False, True])
@pytest.mark.parametrize(("way", "state"), [(line(100, 150), RED), (left_turn(100, 20), GREEN)])
def test_where_lanes_fan_out_the_light_of_the_egos_own_counts(steers, way, state):
    recording = on(FORK, through(80, way))
    recording = replace(
        recording, signals=Signals(np.array([[RED, GREEN]], np.uint8), repeats=True)
    )
    env = started(recording) if steers else DrivingBatch([recording])
    env.reset(ROW, [0], [None])
    ego = env.snapshot(ROW).ego[0]
    assert (ego["light"], ego["light_m"]) == (state, pytest.approx(18, abs=0.2))
    test = (evaluate_steering if steers else evaluate_driving)([recording], "expert")
    assert test.metrics["red_light_rate"] == test.metrics["human_red_light_rate"] == (state == RED)


@pytest.mark.parametrize("steers", [False, True])
@pytest.mark.parametrize("smooth", [False, True])
class TestTheShield:
    def test_stops_gently_at_red_and_goes_at_green(self, steers, smooth):
        test = hurry(street((RED, 200), (GREEN, 900)), steers, smooth)
        drive = test.episodes[0].info["drive"]
        assert 200 <= tick_of_crossing(test) < 230
        assert 98 < drive.x[199] + FRONT_M < 100
        assert drive.accel.min() >= -3.01
        assert (test.metrics["arrival_rate"], test.metrics["red_light_rate"]) == (1, 0)
        assert test.metrics["human_red_light_rate"] == 1

    def test_is_what_stops_it(self, steers, smooth):
        metrics = hurry(street((RED, 200), (GREEN, 900)), steers, smooth, shielded=False).metrics
        assert metrics["red_light_rate"] == metrics["avoidable_red_light_rate"] == 1

    def test_never_lets_it_cross_at_red_after_amber(self, steers, smooth):
        crossed_at_amber = []
        for green in range(30, 70, 3):
            test = hurry(street((GREEN, green), (AMBER, 30), (RED, 60)), steers, smooth)
            assert not green + 30 < tick_of_crossing(test) < green + 90
            assert test.episodes[0].info["drive"].accel.min() >= -6
            crossed_at_amber.append(tick_of_crossing(test) <= green + 30)
        assert set(crossed_at_amber) == {False, True}

    @pytest.mark.parametrize(("gap_m", "runs"), [(3, 1), (6, 0), (11, 0), (16, 0)])
    def test_stops_for_a_sudden_red_if_any_braking_can(self, steers, smooth, gap_m, runs):
        """From 10 m/s, that takes 5 m."""
        test = hurry(street((RED, 60), start=100 - FRONT_M - gap_m), steers, smooth)
        assert (test.metrics["red_light_rate"], test.metrics["avoidable_red_light_rate"]) == (
            runs,
            0,
        )


def test_a_masked_option_names_the_light():
    recording = street((RED, 50), start=75)
    assert "traffic light" in LanePlanner().reasons(started(recording).snapshot(ROW))
    env = DrivingBatch([recording])
    env.reset(ROW, [0], [None])
    assert VelocityPlanner().broken_rules(env.snapshot(ROW), 11) == ["traffic light"]


def test_the_lights_of_each_recording_are_on_its_own_clock():
    late = street((GREEN, 78), (RED, 5), (GREEN, 200))  # the front crosses in its tick 78 to 79
    late = replace(late, first_frame=late.first_frame + 500, number=1)
    shifted = replace(late, signals=replace(late.signals, first_frame=500), number=2)
    test = evaluate_driving([street((GREEN, 300)), late, shifted], "expert")
    assert [row["red_light"] for row in test.rows] == [False, False, True]
    env = DrivingBatch([street((GREEN, 300)), late, shifted], 3)
    env.reset(rows := np.arange(3), [0] * 3, [{"ego": n} for n in range(3)])
    assert env.snapshot(rows).ego["light"].tolist() == [GREEN, OFF, GREEN]


def test_without_lights_there_are_no_such_metrics():
    assert "red_light_rate" not in evaluate_driving([on(STREET, through(20, 90))], "expert").metrics


@pytest.mark.parametrize(("has_lights", "outcome"), [(True, "timeout"), (False, "collision")])
def test_only_where_there_are_lights_does_a_long_follower_queue_behind_the_ego(has_lights, outcome):
    cars = on(STREET, through(80, 190, speed=10.0), through(30, 190, speed=10.0))
    signals = Signals(np.full((1, 1), RED, np.uint8), repeats=True) if has_lights else None
    recording = replace(cars, length=np.array([4.0, 8.0]), signals=signals)
    test = evaluate_driving([recording], lambda seen: np.full((len(seen.rows), 1), -4.0))
    assert test.rows[0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("light", "speed", "accel", "metres"), [(AMBER, 3.9, -2.4, 3.5), (RED, 0.4, 0.0, 0.3)]
)
def test_an_evasion_neither_lets_go_of_a_stop_nor_creeps_up_to_the_line(
    light, speed, accel, metres
):
    seen = started(street((GREEN, 50))).snapshot(ROW)
    seen.vehicles[["light", "speed", "accel", "light_m"]][0, 0] = light, speed, accel, metres
    braking, coasting = rate_at_lights(seen, evasive(seen, np.array([[-3.0, 0.0]]), 2))[1][0]
    assert coasting > braking + 100  # which is the risk of touching a follower
