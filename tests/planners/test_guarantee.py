"""The guarantee: no collision in hostile traffic, which catches any weaker shield."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import DrivingEnv, evaluate_driving
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from planners import Conflict, Foresight, Guarantee, Shield, ShieldedCruise, VelocityPlanner
from tests.hrl.driving.test_safety import bending
from tests.planners.hostile import FAULTS, WILD, HostileTraffic, play, trial
from tests.toys import always, scene, straight

CAREFUL = Guarantee(max_accel_mps2=3, min_brake_mps2=4, reaction_s=0.5, margin_m=0)
ASSUMED = replace(
    CAREFUL, max_accel_mps2=4, margin_m=0.6, ego_brake_mps2=8, pedestrian_brake_mps2=0.7
)


def alone(guarantee, targets=(-5, 0, 1), **settings):
    return VelocityPlanner(targets, shield=None, guarantee=guarantee, **settings)


def started(planner, *tracks):
    env = OptionsWrapper(DrivingEnv([scene(*tracks)], traffic="replay"), planner)
    env.reset(options={"ego": 0})
    return env


def test_hostile_traffic_never_hits_an_ego_that_still_gets_somewhere():
    total = sum((trial(seed, 60) for seed in (1, 2, 3, 4, 5, 6)), Counter())
    assert [total[name] for name in FAULTS] == [0, 0, 0]
    assert min(total["arrivals"], total["commitments"], total["blind_collisions"]) > 75
    assert total["others_with_several_zones"] > 300


class UnverifiedFallback(VelocityPlanner):
    def act(self, snapshot, plans, elapsed):
        return plans["accel"][:, None]


class NeverAborts(UnverifiedFallback):
    def status(self, snapshot, plans, elapsed):
        return elapsed >= plans["ticks"]


def weakened(**changes):
    return VelocityPlanner(**WILD, shield=None, guarantee=replace(ASSUMED, **changes))


WEAKER = {
    "the shield of 1.0": VelocityPlanner(shield=Shield(full_stop=False)),
    "foresight alone": VelocityPlanner(foresight=Foresight()),
    "others do not speed up": weakened(max_accel_mps2=0),
    "leaders brake gently": weakened(max_brake_mps2=4),
    "those who yield brake hard": weakened(min_brake_mps2=8),
    "they react at once": weakened(reaction_s=0),
    "pedestrians brake hard": weakened(pedestrian_brake_mps2=10),
    "pedestrians react at once": weakened(pedestrian_reaction_s=0),
    "no margin": weakened(margin_m=0),
    "no backup": UnverifiedFallback([0, 1], shield=None, fallback=1, guarantee=ASSUMED),
    "no check or backup after an option's start": NeverAborts(
        [-5, 1], [1, 30], shield=None, guarantee=ASSUMED
    ),
}


@pytest.fixture(scope="module")
def traffic():
    return HostileTraffic(ASSUMED, 200, 12, np.random.default_rng(0))


def test_the_whole_guarantee_passes_the_test_that_catches_the_weaker_ones(traffic):
    assert play(weakened(), traffic.copy())["collisions"] == 0


@pytest.mark.parametrize("name", WEAKER)
def test_it_catches(name, traffic):
    assert play(WEAKER[name], traffic.copy())["collisions"] > 0


@pytest.mark.parametrize("radius", [10, 0.9])  # the tight turn comes back within the ego's lane
def test_the_ego_stops_for_a_standing_car_whose_path_comes_back_behind_it(radius):
    loop = (70, 0), (radius * math.pi, math.pi), (50, 0), (5 * math.pi, math.pi / 2), (30, 0)
    planner = alone(Guarantee())
    snapshot = started(planner, straight(frames=200), bending(0, 0, 1, *loop)).unwrapped.snapshot()
    cars = snapshot.vehicles[0, :2]
    cars["speed"] = 5, 0
    for ego_s, is_free in (30, True), (46, False):  # the backup takes 4.2 m, and they touch at 51
        cars["s"] = cars["x"] = ego_s, 55
        assert planner.feasible(snapshot)[0, :3].tolist() == [True, is_free, is_free]


def test_the_ego_enters_a_crossing_only_if_the_other_has_room_to_react_and_stop():
    # The ego commits in its first tick. The other then covers 0.6 s · (10 + 0.9) m/s, and
    # 11.8² / 8 m while braking: 23.9 m. It touches the ego's path 3 m before the crossing.
    def mask(distance):
        crossing = straight(x=7.6, y=-distance, heading=math.pi / 2, speed=10)
        return started(alone(CAREFUL), straight(), crossing).action_masks()[:3]

    assert mask(26.5).tolist() == [True, False, False]
    assert mask(29).all()


def test_a_masked_option_is_explained():
    planner = alone(Guarantee())
    snapshot = started(planner, straight(), straight(x=10.25, speed=0)).unwrapped.snapshot()
    # The cell from 6 m on touches it. The backup takes 4.17 m, and each tick before it 0.5 m.
    assert planner.explain(snapshot, 1) == Conflict(2, 0.4, in_tail=False)
    assert planner.broken_rules(snapshot, 1) == ["guarantee"]
    assert (planner.explain(snapshot, 0), planner.broken_rules(snapshot, 0)) == (None, [])


def test_a_tailgater_masks_nothing_and_a_leader_that_is_too_close_makes_the_ego_drop_back():
    planner, ego = alone(Guarantee()), straight(speed=15)
    assert started(planner, ego, straight(x=-4.5, speed=15)).action_masks()[:3].all()
    leader = straight(x=8, speed=15)
    assert started(planner, ego, leader).action_masks()[:3].tolist() == [True, False, False]


def test_a_users_rule_binds_beside_the_guarantee_but_cannot_forbid_the_backup():
    def never_brake(snapshot, accel, ticks):
        return accel >= 0

    planner = alone(Guarantee(), rules=[never_brake])
    assert started(planner, straight()).action_masks().tolist() == [False, True, True, False]
    traffic = scene(straight(), straight(x=30, speed=0, frames=300))
    row = evaluate_driving([traffic], ShieldedCruise(planner), planner, max_ticks=100).rows[0]
    assert (row["outcome"], row["fallbacks"] > 0) == ("timeout", True)


def test_the_backup_replaces_a_fallback_that_would_break_the_promise():
    planner = alone(Guarantee(ego_brake_mps2=2.5), [1], fallback=0)
    traffic = scene(straight(), straight(x=30, speed=0, frames=300))
    _, rows, episodes = evaluate_driving([traffic], always(0), planner, max_ticks=100)
    assert rows[0]["outcome"] == "timeout"
    assert episodes[0].decisions.tick_acts.min() == -2.5


@pytest.mark.parametrize(
    "settings",
    [
        {"min_brake_mps2": 9},
        {"ego_brake_mps2": 11},
        {"ego_brake_mps2": 0},
        {"reaction_s": -1},
        {"margin_m": math.nan},
        {"max_accel_mps2": "fast"},
    ],
)
def test_impossible_assumptions_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Guarantee(**settings)


def test_what_is_no_guarantee_is_refused():
    with pytest.raises(InputError, match="guarantee to be None or a Guarantee"):
        VelocityPlanner(guarantee=True)
