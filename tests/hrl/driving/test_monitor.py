"""The monitor: which collisions a broken assumption excuses, and which it does not."""

import math

import numpy as np
import pytest

from hrl.driving import DrivingBatch, evaluate_driving, evaluate_shared
from hrl.driving.safety.monitor import Monitor
from hrl.driving.safety.order import ASSUMPTIONS
from planners import Guarantee, ShieldedCruise, VelocityPlanner
from tests.hrl.driving.test_safety import bending
from tests.toys import always, scene, straight

ROW = np.zeros(1, np.int64)


def slowing(start, first, brake, frames=200):
    """Speeds that fall to 0. They end with a move, or the vehicle would leave where it stops."""
    speeds = np.clip(start - brake * 0.1 * (np.arange(frames) - first), 0, start)
    return np.where(np.arange(frames) < frames - 20, speeds, start)


def turning():
    """It drives beside the ego, and turns into it at tick 20."""
    heading = np.where(np.arange(100) < 20, 0.0, -0.6)
    places = np.cumsum(0.5 * np.exp(1j * heading)) + 4j
    return straight() | {"x": places.real, "y": places.imag, "heading": heading}


ACROSS = {"heading": math.pi / 2}
# Each case has the ego's speed, the other's track, and the tick of the breach.
# The last two lose the room to stop at 4 m/s²: 8 m at 8 m/s, and 4.5 m at 6 m/s.
BREACHES = {
    "start": (5, straight(x=-6, speed=12), 0),
    "entry": (5, straight(x=15.5, speed=0, first=20), 20),
    "path": (5, turning(), 20),
    "braking": (20, straight(x=24.5, speed=slowing(20, 10, 10), frames=200), 11),
    "acceleration": (10, straight(x=30.3, y=-5, speed=3 * (np.arange(100) > 10), **ACROSS), 11),
    "following": (2, straight(x=-30, speed=8), 30),
    "giving_way": (1, straight(x=4, y=-30, speed=6, **ACROSS), 37),
}


ASSUMED = Guarantee(max_accel_mps2=3, max_brake_mps2=4, min_brake_mps2=4, reaction_s=0.5)
GUARANTEED = VelocityPlanner([0], shield=None, fallback=0, guarantee=ASSUMED)


class Unprotected(VelocityPlanner):
    """Claims a guarantee, and keeps its speed whatever happens."""

    guarantee = ASSUMED

    def __init__(self):
        super().__init__([0], shield=None)


@pytest.mark.parametrize("assumption", ASSUMPTIONS)
def test_a_collision_names_the_assumption_the_vehicle_and_the_tick(assumption):
    speed, other, tick = BREACHES[assumption]
    recording = scene(straight(speed=speed, frames=200), straight(y=50), other)
    forecast = "heading" if assumption == "path" else "route"
    settings = {"traffic": "replay", "forecast": forecast}
    row = evaluate_driving([recording], always(0), GUARANTEED, **settings).rows[0]
    assert (row["outcome"], row["broken_assumption"]) == ("collision", assumption)
    assert (row["broken_by"], row["broken_at_tick"]) == (3, pytest.approx(tick, abs=2))


@pytest.mark.parametrize(("evaluate", "rate"), [(evaluate_driving, 0.5), (evaluate_shared, 1)])
def test_a_collision_that_the_ego_causes_is_unexplained(evaluate, rate):
    recording = scene(straight(), straight(x=30, speed=np.repeat([0, 5], 100), frames=200))
    metrics, rows, _ = evaluate([recording], always(0), Unprotected(), max_ticks=90)
    assert (rows[0]["broken_assumption"], rows[0]["broken_by"]) == ("unexplained", None)
    assert metrics["unexplained_collision_rate"] == rate


@pytest.mark.parametrize("forecast", ["route", "heading"])
def test_so_is_one_with_a_leader_who_breaks_an_assumption_to_no_effect(forecast):
    leader = straight(x=60, speed=1 + 0.21 * np.arange(100))  # it speeds away too fast, and weaves
    leader["y"] = 0.01 * np.sin(np.arange(100))
    recording, settings = (
        scene(straight(speed=18), leader),
        {"traffic": "replay", "forecast": forecast},
    )
    row = evaluate_driving([recording], always(0), Unprotected(), **settings).rows[0]
    assert row["broken_assumption"] == "unexplained"


def test_a_breach_that_the_pair_got_over_explains_nothing():
    speeds = np.concatenate([np.full(10, 12), np.full(40, 11), slowing(11, 0, 2, 250)])
    leader = straight(x=30, speed=speeds, frames=300)  # it brakes too hard at tick 10
    recording = scene(straight(speed=8, frames=300), leader)
    row = evaluate_driving([recording], always(0), Unprotected(), traffic="replay").rows[0]
    assert row["broken_assumption"] == "unexplained"


def verdict(planner, *tracks):
    row = evaluate_driving([scene(*tracks)], always(0), planner, traffic="replay").rows[0]
    assert row["outcome"] == "collision"
    return row["broken_assumption"]


@pytest.mark.parametrize("assumption", ["entry", "braking"])
def test_a_leaders_breach_does_not_excuse_an_ego_that_then_fails_to_brake(assumption):
    speed, leader, _ = BREACHES[assumption]
    assert verdict(Unprotected(), straight(speed=speed, frames=200), leader) == "unexplained"


def test_a_duty_does_not_excuse_an_ego_that_only_got_it_by_luck():
    # The ego commits at tick 10, when the other is 10 m from the zone and needs 16 m to react.
    # That one then stops, so that it has room to react, and sets off again into the ego's side.
    speeds = np.concatenate([np.full(10, 7), np.linspace(7, 0, 18), np.full(5, 0), np.full(67, 3)])
    other = straight(x=4.3, y=-20, speed=speeds, **ACROSS)
    assert verdict(Unprotected(), straight(speed=1), other) == "unexplained"


@pytest.mark.parametrize("onward", [[], [(15, math.pi), (30, 0)]])
def test_a_duty_in_one_zone_does_not_excuse_cutting_across_in_another(onward):
    other = bending(50 - 75j, math.pi / 2, 15, (90, 0), *onward)
    assert verdict(Unprotected(), straight(speed=10), other) == "unexplained"


def test_cutting_across_in_one_zone_does_not_take_away_a_duty_in_another():
    # The other crosses at 30 m, just behind the ego, turns back, and hits it where it has stopped.
    other = bending(30 - 57j, math.pi / 2, 15, (67, 0), (8 * math.pi, -math.pi), (60, 0))
    env = DrivingBatch([scene(straight(speed=10), other)], traffic="replay")
    monitor = Monitor(ASSUMED, 1)
    env.reset(ROW, [0], [{"ego": 0}])
    for tick in range(70):
        monitor.watch(env.snapshot(ROW), ROW)
        if env.step(ROW, np.array([-4.0 * (tick >= 34)])).terminated[0]:
            break
    monitor.watch(env.snapshot(ROW), ROW)
    assert (tick, monitor.explain(0, 2).assumption) == (pytest.approx(66, abs=2), "giving_way")


def test_nothing_excuses_two_guaranteed_egos_that_crash():
    tracks = straight(speed=10), straight(x=8, y=-8, speed=10, **ACROSS)
    assert verdict(GUARANTEED, *tracks) == "start"
    metrics = evaluate_shared([scene(*tracks)], always(0), GUARANTEED).metrics
    assert metrics["collision_rate"] == metrics["unexplained_collision_rate"] == 1


@pytest.mark.parametrize("forecast", ["route", "heading"])
def test_a_guaranteed_driver_has_no_unexplained_collision(roundabout, forecast):
    planner = VelocityPlanner(shield=None, guarantee=Guarantee())
    settings = {"traffic": "replay", "forecast": forecast}
    metrics = evaluate_driving([roundabout], ShieldedCruise(planner, 12), planner, **settings)[0]
    assert metrics["collision_rate"] > 0.04
    assert metrics["unexplained_collision_rate"] == 0


def test_a_driver_without_it_has_many(roundabout):
    metrics = evaluate_driving([roundabout], always(0), Unprotected(), traffic="replay").metrics
    assert metrics["unexplained_collision_rate"] > metrics["collision_rate"] / 2 > 0


def test_breaches_are_counted_once_a_vehicle_and_only_towards_an_ego_that_it_can_meet():
    jerky = {"speed": np.tile([5, 5.5], 50)}
    recording = scene(straight(), straight(x=30, **jerky), straight(y=20, **jerky), straight(x=-30))
    env, monitor = DrivingBatch([recording], traffic="replay"), Monitor(Guarantee(), 1)
    env.reset(ROW, [0], [{"ego": 0}])
    for _ in range(20):
        monitor.watch(env.snapshot(ROW), ROW)
        env.step(ROW, np.zeros(1))
    assert monitor.encounters.tolist() == [2]
    assert dict(zip(ASSUMPTIONS, monitor.breaches[0], strict=True)) == {
        name: name == "acceleration" for name in ASSUMPTIONS
    }
