"""Lane options: the controller, the shield, the labels and the rule."""

import gymnasium as gym
import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.driving import SteeringBatch, evaluate_steering
from hrl.driving.navigation.controller import Tracking, roll_out_curve
from hrl.driving.recordings import synthetic_highway, synthetic_roundabout
from hrl.errors import InputError
from hrl.learners.distributions import mean_option
from hrl.options import GymBatch, OptionsExecutor
from planners import Foresight, LaneFollower, LanePlanner, RandomPolicy
from planners.driving.shields.checks import with_escape
from planners.driving.steering.scratch import Ceiling
from planners.driving.steering.shield import rate_plans
from planners.driving.steering.swept_zones import touching_stretch
from tests.maps import BEND, ROW, TWO_LANES, left_turn, line, on, road_of, started, through
from tests.toys import always, straight

AIMS = ("change right", "shift right", "keep", "shift left", "change left")
PLANNER, UNSHIELDED = LanePlanner(), LanePlanner(shield=None)
ROUND_THE_BEND = through(10, left_turn(30, 15), 45 + 90j)


def option(aim, change="+0"):
    return PLANNER.option_names.index(f"{aim}, {change} m/s in 0.5 s")


def reasons(recording, **settings):
    return PLANNER.reasons(started(recording, **settings).snapshot(ROW))


def fastest(seen):
    """The allowed option that speeds up most, and of those the one nearest to `keep`."""
    preference = np.append(np.arange(60) % 12 * 5 - abs(np.arange(60) // 12 - 2), -9)
    return np.where(seen.mask, preference, -99).argmax(axis=1)


def box(x, y, heading, length, width):
    upright = shapely.box(x - length, y - width, x + length, y + width)
    return shapely.affinity.rotate(upright, heading, use_radians=True)


@given(*[st.floats(-6, 6)] * 4, st.floats(0.3, 4), st.floats(0.3, 1.5), st.floats(0, 10))
def test_the_touching_stretch_is_where_shapely_finds_an_overlap(x, y, a, b, length, width, metres):
    poses = (x, y, np.cos(a), np.sin(a)), (0.0, 0.0, np.cos(b), np.sin(b))
    low, high, _ = touching_stretch(poses[0], (2.0, 1.0), poses[1], (length, width))
    ego, other = box(x, y, a, 2, 1), box(metres * np.cos(b), metres * np.sin(b), b, length, width)
    if ego.intersection(other).area > 1e-6:
        assert low < metres < high
    elif ego.distance(other) > 1e-6:
        assert not low < metres < high


@pytest.mark.parametrize("change", [-2.0, 0.0, 3.0])
@pytest.mark.parametrize(
    ("road", "human", "aim"),
    [(BEND, ROUND_THE_BEND, aim) for aim in AIMS[1:4]]
    + [(TWO_LANES, through(5, 390, speed=12.0), "change left")],
)
def test_the_curve_that_the_shield_checks_is_the_one_that_is_driven(road, human, aim, change):
    planner, env = LanePlanner([change, 9], ticks=80, shield=None), started(on(road, human))
    seen, coarsest = env.snapshot(ROW), np.empty((40, 4))  # the shield's step is up to a length
    curve = shapely.LineString(planner.curves(seen, 150)[aim])
    plans, driven = planner.start(seen, np.array([2 * AIMS.index(aim)])), []
    tracking = Tracking(*plans["tracking"][0].tolist())
    roll_out_curve(seen.roads, seen.routes[0], seen.ego[0], tracking, 4.0, coarsest)
    while not driven or not planner.status(env.snapshot(ROW), plans, np.array([len(driven)])):
        env.step(ROW, planner.act(env.snapshot(ROW), plans, np.array([len(driven)])))
        driven.append(shapely.Point(env.snapshot(ROW).ego[0][["x", "y"]].item()))
    assert driven[0].distance(driven[-1]) > 15
    assert shapely.distance(curve, driven).max() < 0.1
    way = shapely.LineString(driven)
    points = shapely.points(coarsest[1 : int(way.length / 4), :2])
    assert shapely.distance(way, points).max() < 0.3


def test_each_aim_ends_where_its_name_says():
    recording = on(
        road_of(*(line(4j * n, 400 + 4j * n) for n in range(3))), through(5 + 4.3j, 390 + 4j)
    )
    curves = PLANNER.curves(started(recording).snapshot(ROW), 60)
    assert [curves[aim][-1, 1] for aim in AIMS] == pytest.approx([0, 3.5, 4.3, 5.1, 8], abs=0.01)


def test_shifts_stay_in_the_lane_and_still_reach_a_goal_on_its_other_side():
    test = evaluate_steering(
        [on(TWO_LANES, through(5, 200 - 1.8j))], always(option("shift left")), PLANNER
    )
    assert test.rows[0]["outcome"] == "arrived"
    assert 1 < test.episodes[0].info["drive"].y.max() < 2


def test_a_change_that_the_route_needs_is_made_when_it_can_wait_no_longer():
    test = evaluate_steering([on(TWO_LANES, through(5, 200 + 4j))], always(option("keep")), PLANNER)
    drive = test.episodes[0].info["drive"]
    assert (test.rows[0]["outcome"], test.rows[0]["lane_changes"]) == ("arrived", 1)
    assert abs(drive.y[drive.x < 170]).max() < 0.1


def test_why_a_change_is_masked():
    human, solid = through(30, 390), road_of(line(0, 400), line(4j, 400 + 4j), may_change=False)
    assert reasons(on(TWO_LANES, human))[option("change left")] is None
    assert reasons(on(TWO_LANES, human))[option("change right")] == "not on offer"
    assert reasons(on(solid, human))[option("change left")] == "not on offer"
    assert (
        reasons(on(TWO_LANES, through(30, 60)))[option("change left")] == "not on offer"
    )  # no way back
    beside = reasons(on(TWO_LANES, human, straight(30, 4)))
    assert (beside[option("change left")], beside[option("keep")]) == (2, None)
    assert beside[option("keep", "-5")] == "hard braking"


def test_braking_that_would_do_for_the_car_ahead_and_for_the_one_behind_may_not_do_for_both():
    human, braking = through(30, 390, speed=10.0), option("keep", "-1.5")
    ahead, behind = straight(55, speed=0.0, frames=300), straight(20, speed=13.0)
    assert reasons(on(TWO_LANES, human, ahead))[braking] is None
    assert reasons(on(TWO_LANES, human, behind))[braking] is None
    assert reasons(on(TWO_LANES, human, ahead, behind))[braking] == "several vehicles"


def test_a_ceiling_changes_no_risk_below_it():
    executor = OptionsExecutor(SteeringBatch([synthetic_roundabout(seconds=60)], 64), PLANNER)
    executor.reset(seeds=range(64))
    for _ in range(8):
        executor.step(fastest(executor.situation()))
    seen = executor.situation().snapshot
    plans = with_escape(Foresight(), False, seen, PLANNER._target_plans(seen))
    given = Foresight(), seen, PLANNER._trackings(seen), plans
    exact, quick = rate_plans(*given), rate_plans(*given, ceiling=Ceiling(1.0, 0.1, 0.3))
    lowest = np.minimum(exact[:, 2].min(axis=1) + 0.1, exact.min(axis=(1, 2)) + 0.3)
    below = exact <= np.minimum(lowest, 1.0)[:, None, None]
    np.testing.assert_array_equal(quick[below], exact[below])
    assert ((quick == exact) | np.isinf(quick)).all()
    assert (np.isinf(quick) & np.isfinite(exact)).any()
    assert (exact[below] > 0).any()


@pytest.mark.parametrize(
    ("has_turn", "forecast", "culprit"), [(1, "route", 2), (0, "route", None), (1, "heading", None)]
)
def test_an_oncoming_car_counts_on_a_turn_that_it_could_take(has_turn, forecast, culprit):
    """Its record goes straight on. Only the map says that it could turn across the ego's lane."""
    lanes = line(0, 150), line(150 + 6j, 60 + 6j), line(60 + 6j, 6j), left_turn(60 + 6j, 10, -1)
    road = road_of(*lanes[: 3 + has_turn], *[line(50 - 4j, 50 - 40j)] * has_turn)
    recording = on(road, through(35, 140, speed=7.0), straight(68, 6, np.pi, speed=7))
    assert reasons(recording, forecast=forecast)[option("keep", "+1")] == culprit


def test_the_shield_stops_the_ego_where_its_controller_would_leave_the_road():
    """The ego starts across the road, too near to the edge to turn in time."""
    human = through(20 - 0.5j, 25, 100, speed=2.5)
    recording = on(TWO_LANES, human | {"heading": np.full(len(human["x"]), -1.5)})
    assert "road's edge" in reasons(recording)
    for planner, outcome in (PLANNER, "timeout"), (UNSHIELDED, "offroad"):
        assert (
            evaluate_steering([recording], fastest, planner, max_ticks=150).rows[0]["outcome"]
            == outcome
        )


@settings(max_examples=25)
@given(
    st.floats(3, 14), st.floats(0, 6), st.floats(0, 30), st.floats(-0.8, 0.8), st.integers(0, 99)
)
def test_no_choice_hits_a_car_that_drives_as_forecast(speed, its_speed, room, offset, seed):
    gap = 7 + room + speed**2 / 5
    ahead = [
        straight(5 + gap + n, y, speed=its_speed, frames=300) for n, y in ((0, offset), (3, 4))
    ]
    env = SteeringBatch([on(TWO_LANES, through(5, 390, speed=speed), *ahead)], 2, max_ticks=200)
    executor, rows = OptionsExecutor(env, PLANNER), np.arange(2)
    executor.reset(options=[{"ego": 0}] * 2)
    at_random = RandomPolicy(executor.action_space, seed)
    while len(rows):
        seen = executor.situation(rows)
        rows = rows[~executor.step(np.where(rows, at_random(seen), fastest(seen)), rows).ended]
    assert {info["outcome"] for info in executor.infos} <= {"timeout", "arrived"}


@pytest.mark.parametrize("speed", [14.0, 20.0, 30.0])
def test_a_small_obstacle_is_seen_at_every_distance_at_which_a_fast_ego_must_brake(speed):
    small = {"length": np.full(100, 0.6), "width": np.full(100, 0.6)}
    for gap in np.arange(5, speed**2 / 6, 1.7):
        recording = on(TWO_LANES, through(5, 390, speed=speed), straight(5 + gap, speed=0) | small)
        assert reasons(recording)[option("keep", "+1")] == 2


def test_a_fast_car_counts_on_a_turn_that_is_still_far_ahead_of_it():
    lanes = line(0, 150), line(150 + 6j, 60 + 6j), line(60 + 6j, 6j), left_turn(60 + 6j, 10, -1)
    cars = through(27, 140, speed=7.0), straight(90, 6, np.pi, speed=13)
    recording = on(road_of(*lanes, line(50 - 4j, 50 - 40j)), *cars)
    chances = started(recording).snapshot(ROW).forecasts["chance"][0, 1]
    assert chances[:3] == pytest.approx([0.5, 0.5, 0], abs=0.02)


def test_on_a_two_way_road_the_rule_keeps_right():
    road = road_of(line(0, 200), rules={0: {"one_way": False}})
    recording = on(road, through(5, 190 - 1j), through(195, 10 + 1j))
    test = evaluate_steering([recording], LaneFollower(UNSHIELDED), UNSHIELDED)
    assert [one.info["drive"].y[60] for one in test.episodes] == pytest.approx([-1, 1], abs=0.35)


def test_without_the_shield_that_choice_does_hit():
    recording = on(TWO_LANES, through(5, 390), straight(40, speed=0, frames=300))
    assert evaluate_steering([recording], fastest, UNSHIELDED).rows[0]["cause"] == "at_fault"


@pytest.mark.parametrize("y", [0.0, 1.0, 1.6])
def test_an_evasion_does_not_run_into_a_standing_car_to_clear_a_crossing(y):
    """The ego stands in the way of crossing traffic, which would pass in three seconds."""
    human = through(50, 140)
    human["speed"][0] = 0.0
    road = road_of(line(0, 150), line(49 - 60j, 49 + 60j))
    recording = on(road, human, straight(55, y, speed=0), straight(49, -40, np.pi / 2, speed=12))
    test = evaluate_steering([recording], fastest, PLANNER, max_ticks=25)
    assert (test.rows[0]["outcome"], test.rows[0]["fallbacks"] > 0) == ("timeout", True)


def test_a_running_option_is_aborted_when_a_car_appears_ahead():
    recording = on(TWO_LANES, through(5, 390, speed=10.0), straight(25, speed=0, first=1))
    executor = OptionsExecutor(SteeringBatch([recording]), PLANNER)
    executor.reset()
    record = executor.step([option("keep", "+1")])
    assert (record.aborted[0], record.duration[0]) == (True, 2)


@pytest.mark.parametrize(
    ("aim", "change", "y"),
    [
        ("keep", "+0.25", 0),
        ("shift left", "-0.5", -1.2),
        ("shift right", "+0", 1.2),
        ("change left", "+0.5", 0),
    ],
)
def test_labels_give_back_the_option_that_was_driven(aim, change, y):
    def policy(seen):
        return np.where(seen.mask[:, option(aim, change)], option(aim, change), option("keep"))

    recording = on(TWO_LANES, through(5 + y * 1j, 390, speed=10.0))
    test = evaluate_steering([recording], policy, UNSHIELDED, max_ticks=60)
    options, ticks = PLANNER.label(test.episodes[0].trajectory)
    assert (list(options[[5, 10]]), list(ticks[[5, 10]])) == ([option(aim, change)] * 2, [5, 5])


def test_gymnasium_envs_get_the_masks_of_the_batch():
    recordings = [synthetic_highway(seconds=20)]
    singles = GymBatch([gym.make("hrl/Steering-v0", recordings=recordings) for _ in range(3)])
    both = [OptionsExecutor(env, PLANNER) for env in (singles, SteeringBatch(recordings, 3))]
    for executor in both:
        executor.reset(options=[{"ego": n} for n in (4, 7, 9)])
    for _ in range(8):
        first, second = (one.step(fastest(one.situation())) for one in both)
        assert first == second


def test_the_rule_slows_for_a_bend_and_a_stop_sign():
    road = road_of(
        line(0, 80),
        left_turn(80, 15),
        line(95 + 15j, 95 + 200j),
        line(95 + 200j, 95 + 300j),
        rules={2: {"must_stop": True}},
    )
    rule = LaneFollower(PLANNER, 12.0, limit_share=2, lateral_mps2=2, line_mps=1)
    test = evaluate_steering([on(road, through(5, left_turn(80, 15), 95 + 290j))], rule, PLANNER)
    drive = test.episodes[0].info["drive"]
    assert drive.speed.max() == pytest.approx(12, abs=0.3)
    assert abs(test.episodes[0].info["manner"].lateral_accel).max() < 3  # unslowed it would be 9.6
    assert drive.speed[abs(drive.y - 198) < 2].min() < 2


def test_the_mean_of_a_grid_is_taken_of_its_rows_and_then_within_one():
    chances = torch.tensor([[0.0, 0.0, 0.4, 0.09, 0.01, 0.1, 0.4, 0.0, 0.0]])
    allowed = torch.ones(1, 9, dtype=torch.bool)
    assert mean_option(chances.log(), allowed, 3).item() == 4
    allowed[0, 4] = False
    assert mean_option(chances.log(), allowed, 3).item() == 5


@pytest.mark.parametrize(
    "settings", [{"targets_mps": [1, 0]}, {"ticks": 0}, {"shift_m": 0}, {"shield": "on"}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        LanePlanner(**settings)


def test_the_number_of_threads_changes_no_record():
    recordings = [synthetic_highway()]

    def records(threads):
        executor = OptionsExecutor(SteeringBatch(recordings, 70), PLANNER, threads=threads)
        executor.reset(seeds=list(range(70)))
        return [executor.step(fastest(executor.situation())) for _ in range(2)]

    assert records(3) == records(1)
