"""Foresight, and that no shield which ships drives into a standing car."""

import copy
import math
from importlib.resources import files

import numpy as np
import pytest
import yaml

from experiments.cli import main
from experiments.config.instantiate import build
from hrl.driving import DrivingBatch, evaluate_driving
from hrl.errors import InputError
from hrl.options import OptionsExecutor
from planners import Foresight, Shield, ShieldedCruise, VelocityPlanner
from tests.planners.test_guarantee import started
from tests.toys import scene, straight

SHIPPED = ["shielded", "foresight", "guaranteed"]
TUNED = ["highway", "multi_vehicle", "shail_paper planner.shield.tail_ticks=1"]


def fastest(seen):
    """The last feasible option. The fallback is never feasible beside another."""
    return (seen.mask * np.arange(1, seen.mask.shape[1] + 1)).argmax(axis=1)


def towards_a_standing_car(planner, speed, distance):
    ego = straight(speed=speed, frames=int(10 * (distance + 20) / speed))
    traffic = scene(ego, straight(x=distance, speed=0, frames=400))
    return evaluate_driving([traffic], fastest, planner, max_ticks=300).rows[0]


def test_these_are_all_the_driving_shields_that_ship():
    texts = {file.stem: file.read_text() for file in (files("hrl.conf") / "planner").iterdir()}
    marks = "velocity_defaults", "- shielded", "- foresight"
    driving = {name for name, text in texts.items() if any(mark in text for mark in marks)}
    assert driving == {*SHIPPED, "unshielded"}


@pytest.mark.parametrize(
    "choice", [*map("planner={}".format, SHIPPED), *map("experiment={}".format, TUNED)]
)
def test_no_shield_that_ships_hits_a_standing_car_at_any_speed(choice, capsys):
    assert main(["train", *choice.split(), "--cfg", "job", "--resolve"]) == 0
    planner = build(yaml.safe_load(capsys.readouterr().out)["planner"], "planner")
    for speed in 3, 9, 20, 30, 45, 70:
        for distance in speed**2 / 20 + 5, speed**2 / 8 + 12, speed**2 / 4 + 40:
            assert towards_a_standing_car(planner, speed, distance)["outcome"] == "timeout"


@pytest.mark.parametrize("redecide", [False, True])
def test_nor_does_a_fallback_that_brakes_less_hard_than_the_tail(redecide):
    shield = Shield("circle", margin_long_m=0, margin_lat_m=0, tail_ticks=1, tail_decel_mps2=10)
    planner = VelocityPlanner([0, 1, 2, 4, 6, 8, 10], relative=False, shield=shield, fallback=0)
    lorry = {"length": np.full(100, 12.0), "width": np.full(100, 2.5)}
    roads = [
        scene(straight() | lorry, straight(x=x, speed=0) | lorry) for x in np.arange(20, 28, 0.25)
    ]
    rows = evaluate_driving(roads, fastest, planner, redecide_forced=redecide, max_ticks=90).rows
    assert {row["outcome"] for row in rows[::2]} == {"timeout"}


def test_the_fixed_tail_of_release_1_does():
    planner = VelocityPlanner(shield=Shield(full_stop=False))
    assert towards_a_standing_car(planner, 40, 400)["outcome"] == "collision"


@pytest.mark.parametrize("speed", [9, 30])
def test_foresight_brakes_gently_where_the_shield_alone_brakes_hard(speed):
    def brakes_hard(foresight):
        planner = VelocityPlanner(foresight=foresight)
        return towards_a_standing_car(planner, speed, speed**2 / 4 + 40)["hard_brake"]

    assert (brakes_hard(None), brakes_hard(Foresight())) == (True, False)


def test_foresight_waits_before_a_crossing_that_a_queue_would_keep_the_ego_in():
    queue = straight(x=26, speed=np.repeat([0, 5], [120, 80]), frames=200)
    crossing = straight(x=20, y=-45, heading=math.pi / 2, frames=150)

    def ending(foresight):
        planner = VelocityPlanner(foresight=foresight)
        traffic = scene(straight(), queue, crossing)
        row = evaluate_driving([traffic], ShieldedCruise(planner), planner).rows[0]
        return row["cause"] or row["outcome"]

    assert (ending(None), ending(Foresight())) == ("blocking", "arrived")


@pytest.mark.parametrize("x", [-1, 0, 1, 2])
def test_without_routes_the_ego_does_not_flee_into_its_leader(x):
    planner = VelocityPlanner(foresight=Foresight())
    leader = straight(x=6, speed=0.7, frames=200)
    only_seems_to_cross = straight(x=x, y=-20, heading=math.pi / 2, speed=8, frames=20)
    traffic = scene(straight(speed=0.7, frames=100), leader, only_seems_to_cross)
    test = evaluate_driving([traffic], ShieldedCruise(planner), planner, forecast="heading")
    assert test.rows[0]["outcome"] == "arrived"


@pytest.mark.parametrize(("gap", "speed"), [(6, 7), (8, 8), (10, 9)])
def test_without_routes_the_ego_does_not_stop_in_front_of_a_follower(gap, speed):
    planner = VelocityPlanner(shield=Shield(ignore_followers=False), foresight=Foresight())
    traffic = scene(straight(speed=5, frames=100), straight(x=-gap, speed=speed, frames=100))
    settings = {"forecast": "heading", "traffic": "replay"}
    test = evaluate_driving([traffic], ShieldedCruise(planner), planner, **settings)
    assert test.rows[0]["outcome"] == "arrived"


def test_hard_braking_is_masked_on_a_free_road_and_foresight_is_named_for_it():
    planner = VelocityPlanner(foresight=Foresight())
    env = started(planner, straight())
    assert np.flatnonzero(~env.action_masks()).tolist() == [0, 1, 12]  # −10, −5 m/s², evade
    assert planner.broken_rules(env.unwrapped.snapshot(), 0) == ["foresight"]


def test_without_a_shield_foresight_masks_nothing():
    planner = VelocityPlanner(shield=None, foresight=Foresight())
    assert started(planner, straight(), straight(x=6, speed=0)).action_masks()[:12].all()


@pytest.mark.parametrize("settings", [{"horizon_s": 1}, {"gentle_brake_mps2": 0}])
def test_nonsense_is_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Foresight(**settings)


def test_a_copy_of_an_executor_has_the_same_foresight(roundabout):
    executor = OptionsExecutor(
        DrivingBatch([roundabout], 60), VelocityPlanner(foresight=Foresight())
    )
    executor.reset(seeds=list(range(60)))
    twin, choices = copy.deepcopy(executor), fastest(executor.situation())
    assert twin.step(choices) == executor.step(choices)
