import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
from hrl.driving.kinematics.geometry import boxes_overlap, circles_overlap, pose_at
from hrl.driving.kinematics.motion import follows
from hrl.driving.scoring.public import evaluate_driving
from hrl.errors import InputError
from hrl.options import OptionsExecutor, OptionsVecEnv, OptionsWrapper
from hrl.rollouts import rollout
from hrl.transitions import Trajectory
from planners import Conflict, Cruise, Idm, Shield, ShieldedCruise, VelocityPlanner, VelocityShield
from tests.toys import scene, straight


def started(planner, *others, speed=5.0):
    env = OptionsWrapper(
        DrivingEnv([scene(straight(speed=speed), *others)], traffic="replay"), planner
    )
    env.reset(options={"ego": 0})
    return env


@pytest.mark.parametrize(
    ("relative", "option", "ticks", "speed"), [(True, 0, 4, 7), (False, 0, 4, 2), (False, 1, 10, 8)]
)
def test_an_option_reaches_its_target_in_its_time(relative, option, ticks, speed):
    obs, *_, info = started(VelocityPlanner([2, 8], [4, 10], relative=relative)).step(option)
    assert (info["ticks"], obs["obs"][0]) == (ticks, pytest.approx(speed))


def test_braking_commands_end_at_a_standstill():
    info = started(VelocityPlanner(), speed=1.5).step(0)[-1]
    assert info["decision"].tick_acts[:, 0] == pytest.approx([-10, -5, 0, 0, 0], abs=1e-5)


def test_the_tail_masks_what_the_plan_alone_would_allow_and_says_why():
    # At 5 m/s the plan covers 2.5 m, and 0.8 s of the tail 2.72 m more: past the 5 m of room.
    parked = straight(x=9.5, speed=0)
    planner = VelocityPlanner([-2, 0])
    env = started(planner, straight(y=30), parked)
    assert env.action_masks().tolist() == [True, False, False]
    assert planner.explain(env.unwrapped.snapshot(), 1) == Conflict(3, 1.2, in_tail=True)
    assert planner.explain(env.unwrapped.snapshot(), 0) is None
    for shield in (Shield(tail_ticks=0), None):
        assert started(VelocityPlanner([-2, 0], shield=shield), parked).action_masks()[:2].all()


@pytest.mark.parametrize(("y", "passes"), [(2.3, ["box"]), (3.0, ["box", "circles"])])
def test_finer_shapes_pass_closer(y, passes):
    def passable(shape):
        planner = VelocityPlanner([0, -5], shield=Shield(shape))
        return started(planner, straight(x=8, y=y, heading=math.pi)).action_masks()[0]

    assert [shape for shape in ("box", "circles", "circle") if passable(shape)] == passes


@pytest.mark.parametrize("ignore", [True, False])
def test_followers_can_be_left_out(ignore):
    planner = VelocityPlanner(shield=Shield(ignore_followers=ignore))
    assert started(planner, straight(x=-6, speed=9)).action_masks()[:-1].all() == ignore


def test_a_vehicle_that_appears_aborts_the_plan_and_forces_the_fallback():
    env = started(VelocityPlanner(), straight(x=6.2, speed=0.1, first=2))
    obs, *_, info = env.step(7)
    assert (info["ticks"], info["aborted"], info["only_fallback"]) == (2, True, True)
    assert np.flatnonzero(obs["mask"]).tolist() == [12]


@pytest.mark.parametrize(("fallback", "outcome"), [("evade", "arrived"), (0, "collision")])
def test_evading_clears_a_crossing_on_which_braking_would_stop(fallback, outcome):
    planner = VelocityPlanner(fallback=fallback)
    ego, crossing = straight(speed=2), straight(x=1, y=-14, heading=math.pi / 2, speed=6)
    _, rows, _ = evaluate_driving([scene(ego, crossing)], ShieldedCruise(planner), planner)
    assert rows[0]["fallbacks"]
    assert rows[0]["outcome"] == outcome


def test_evading_brakes_hardest_where_nothing_is_clear():
    env = started(VelocityPlanner(), straight(x=12, heading=math.pi))
    assert env.step(12)[-1]["decision"].tick_acts[:, 0] == pytest.approx([-10] * 5)


def plain_first_conflict(snapshot, row, shield, accel, ticks):
    """The shield's definition, with no broad phase and no skipped tick."""
    present = snapshot.vehicles[row, : snapshot.counts[row]]
    ego, s, speed = present[0], present[0]["s"], present[0]["speed"]
    size = ego["length"] + 2 * shield.margin_long_m, ego["width"] + 2 * shield.margin_lat_m
    circles = {"box": (), "circle": (1,), "circles": (shield.circles,)}[shield.shape]

    def pose(vehicle, at):
        return pose_at(snapshot.waypoints, vehicle["path_start"], vehicle["path_points"], at)

    for tick in range(1, 1000):
        is_late = tick > ticks + shield.tail_ticks
        if is_late and not (shield.full_stop and speed > 0):
            break
        next_speed = max(0, speed + 0.1 * (accel if tick <= ticks else -shield.tail_decel_mps2))
        s, speed = s + 0.05 * (speed + next_speed), next_speed
        for other in present[1:]:
            theirs = pose(other, other["s"] + other["speed"] * 0.1 * tick)
            shapes = pose(ego, s), *size, theirs, other["length"], other["width"], *circles
            overlap = circles_overlap if circles else boxes_overlap
            same_way = np.dot(pose(ego, s)[2:], theirs[2:]) > math.sqrt(0.5)
            if is_late and not same_way and other["speed"] >= 0.5:
                continue
            if not (shield.ignore_followers and follows(ego, other)) and overlap(*shapes):
                return tick
    return 0


@pytest.mark.parametrize("shape", ["box", "circle", "circles"])
def test_the_fast_check_equals_its_definition(roundabout, shape):
    shield = Shield(shape, ignore_followers=shape != "circle", full_stop=shape != "circles")
    rng = np.random.default_rng(0)
    env = OptionsVecEnv(DrivingBatch([roundabout], 60), VelocityPlanner([0.2], shield=None))
    env.seed(0)
    env.reset()
    for _ in range(7):
        env.step(np.zeros(60, int))
    snapshot = env.executor.situation().snapshot
    accel, ticks = rng.uniform(-10, 4, (60, 4)), rng.integers(1, 12, (60, 4))
    expected = np.zeros((60, 4), int)
    for row, plan in np.ndindex(60, 4):
        plain = plain_first_conflict(snapshot, row, shield, accel[row, plan], ticks[row, plan])
        expected[row, plan] = plain
    assert 0.05 < np.mean(expected > 0) < 0.95
    np.testing.assert_array_equal(
        shield.conflicts(snapshot, accel, ticks, earliest=True)[1], expected
    )
    np.testing.assert_array_equal(shield.conflicts(snapshot, accel, ticks)[0] >= 0, expected > 0)


class Blind(Shield):
    """Overlooks the vehicles with these ids."""

    def __init__(self, overlooked=(), **settings):
        super().__init__(**settings)
        self.overlooked, self.asked_with = overlooked, []

    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        self.asked_with.append((self.shape, self.margin_long_m, self.tail_ticks))
        culprit, when = super().conflicts(snapshot, accel, ticks, earliest=earliest)
        ids = snapshot.vehicles["track_id"][snapshot.scene[:, None], culprit]
        return np.where(np.isin(ids, self.overlooked), -1, culprit), when


def test_the_fallback_asks_the_users_own_shield_with_its_settings_as_they_are_now():
    shield = Blind([2], shape="circles", margin_long_m=3.0)
    planner = VelocityPlanner(shield=shield)
    snapshot = started(planner, straight(x=12, heading=math.pi)).unwrapped.snapshot()
    assert planner.start(snapshot, np.array([12]))["accel"] == 2
    assert shield.asked_with[-2:] == [("circles", 3.0, 15), ("circles", 1.5, 0)]
    shield.overlooked = []
    assert planner.start(snapshot, np.array([12]))["accel"] == -10
    assert (shield.margin_long_m, shield.tail_ticks) == (3.0, 15)


class SpeedLimit:
    """No subclass of `Shield`. It blames the ego itself for a plan that ends too fast."""

    def __init__(self, limit_mps):
        self.limit_mps = limit_mps

    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        final_speed = snapshot.ego_speed[:, None] + accel * ticks * 0.1
        return np.where(final_speed > self.limit_mps, snapshot.slot[:, None], -1), ticks


def test_any_object_with_the_protocols_method_masks_and_explains():
    planner = VelocityPlanner([-1, 0, 1], shield=SpeedLimit(5.5))
    env = started(planner, speed=5)
    assert isinstance(SpeedLimit(5.5), VelocityShield)
    assert env.action_masks().tolist() == [True, True, False, False]
    assert planner.explain(env.unwrapped.snapshot(), 2) == Conflict(1, 0.5, in_tail=False)


def test_such_a_shield_chooses_the_evasion_and_aborts_plans():
    shield = SpeedLimit(1)
    planner = VelocityPlanner([-1, 0, 1], shield=shield)
    executor = OptionsExecutor(DrivingBatch([scene(straight(speed=9))]), planner)
    executor.reset()
    assert executor.forced[0]
    # From 9 m/s, 2.5 s at −2 m/s² end at 4 m/s. The next evasion, −4 m/s², is the first to pass.
    shield.limit_mps = 3.5
    assert executor.step([3]).tick_acts[:, 0].tolist() == [-4] * 5
    shield.limit_mps = 20
    executor.reset()
    shield.limit_mps = 9.5
    decision = executor.step([2])
    assert (decision.duration[0], decision.aborted[0]) == (1, True)


@pytest.mark.parametrize(
    "shield", [object(), "box", Shield, SimpleNamespace(conflicts=lambda snapshot, accel, ticks: 0)]
)
def test_what_is_no_shield_is_refused_with_the_method_that_it_needs(shield):
    with pytest.raises(InputError, match=r"VelocityShield.*conflicts\(snapshot, accel, ticks"):
        VelocityPlanner(shield=shield)


@pytest.mark.parametrize(
    "answer", [None, np.zeros((1, 2), int), ([-1, -1], [0, 0]), ([[False, False]], [[0, 0]])]
)
def test_a_shields_answer_of_the_wrong_form_is_refused(answer):
    shield = SimpleNamespace(conflicts=lambda *plans, earliest: answer)
    with pytest.raises(InputError, match=r"shape \(1, 2\) from SimpleNamespace.conflicts"):
        started(VelocityPlanner([0, 1], shield=shield))


@given(st.booleans(), st.integers(0, 3), st.floats(3, 5))
def test_an_options_own_ticks_are_labelled_with_it(relative, option, speed):
    planner = VelocityPlanner(
        [-2, -1.5, 0, 2] if relative else [0, 1, 6, 8], [8, 4, 6, 7], relative=relative
    )
    decision = started(planner, speed=speed).step(option)[-1]["decision"]
    obs = np.concatenate([decision.tick_obs, decision.next_obs])
    options, durations = planner.label(Trajectory(obs, decision.tick_acts, False))
    assert (options[0], durations[0]) == (option, decision.duration[0])


def test_standing_is_labelled_as_holding_the_speed():
    options, _ = VelocityPlanner().label(Trajectory(np.zeros((9, 1)), np.zeros((8, 1)), False))
    assert {VelocityPlanner().option_names[option] for option in options} == {"+0 m/s in 0.5 s"}


@pytest.mark.parametrize(
    "settings",
    [
        {"ticks": 0},
        {"ticks": [5, 5]},
        {"targets_mps": []},
        {"relative": False},
        {"fallback": 12},
        {"fallback": "stop"},
    ],
)
def test_nonsense_is_refused(settings):
    with pytest.raises(InputError, match="got"):
        VelocityPlanner(**settings)


def test_the_shield_makes_cruising_safer(roundabout):
    planner = VelocityPlanner()
    bare, _, _ = evaluate_driving([roundabout], Cruise())
    shielded, _, _ = evaluate_driving([roundabout], ShieldedCruise(planner), planner)
    assert shielded["at_fault_collision_rate"] < bare["at_fault_collision_rate"] / 3
    assert shielded["arrival_rate"] > bare["arrival_rate"]


def test_idm_settles_behind_its_leader():
    env = DrivingEnv([scene(straight(frames=400), straight(x=15, speed=3, frames=400))])
    (episode,) = rollout(env, Idm(), reset_options=[{"ego": 0}], max_episode_ticks=300)
    assert episode.trajectory.obs[-30:, 0].mean() == pytest.approx(3, abs=0.1)
    assert not episode.trajectory.terminal


def test_only_rising_targets_of_one_duration_are_ordered():
    planners = VelocityPlanner(), VelocityPlanner([0, -1, 1]), VelocityPlanner([0, 1], [5, 10])
    assert [planner.ordered for planner in planners] == [True, False, False]


def test_the_shield_refuses_plans_that_do_not_fit_its_rows(roundabout):
    env, row = DrivingBatch([roundabout]), np.array([0])
    env.reset(row, [0], [None])
    for accel, ticks in ([[0], [0]], [[5], [5]]), ([[0, 1]], [[5]]), ([0], [5]), ([[0]], [[-1]]):
        with pytest.raises(InputError, match="ticks"):
            Shield().conflicts(env.snapshot(row), accel, ticks)
