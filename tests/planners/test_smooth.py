"""Smooth plans: what they drive, and that every check is about just that."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations
from hrl.driving import DrivingBatch, Observer, SteeringBatch, evaluate_driving, record_driving
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError
from hrl.options import OptionsExecutor
from hrl.rollouts import rollout
from hrl.transitions import Trajectory
from planners import (
    Foresight,
    Guarantee,
    LanePlanner,
    RandomPolicy,
    Shield,
    ShieldedCruise,
    VelocityPlanner,
)
from planners.driving.plans import accel_by_tick, ramps_from
from planners.learned import ManoeuvrePlanner, ShieldedOptions, fit_latent, fit_manoeuvres
from tests.maps import BEND, ROW, TWO_LANES, left_turn, on, started, through
from tests.toys import scene, straight

TINY = 1e-3  # the env's actions are float32


def smooth(**settings):
    return VelocityPlanner(**{"smooth": True} | settings)


def executor_on(planner, *others, speed=5.0, **settings):
    traffic = scene(straight(speed=speed, frames=400), *others)
    executor = OptionsExecutor(DrivingBatch([traffic], traffic="replay", **settings), planner)
    executor.reset(options=[{"ego": 0}])
    return executor


def driven(executor, *options):
    """The acceleration of each tick."""
    steps = [executor.step(np.array([option])) for option in options]
    return np.concatenate([step.tick_acts[:, 0] for step in steps]).tolist()


def at_random(planner, recording, batch=DrivingBatch, **settings):
    executor = OptionsExecutor(batch([recording], 32, max_ticks=200, **settings), planner)
    return rollout(executor, RandomPolicy(executor.action_space, 0), episodes=64, seed=0)


def faults(episodes):
    """How many ticks exceed 4 m/s², or 8 m/s³ outside a fallback's braking of more than 4 m/s²."""
    count = 0
    for one in episodes:
        accel = np.append(0, np.diff(one.trajectory.obs[:, 0].astype(float)) / 0.1)
        is_hard = np.append(0, one.decisions.tick_acts[:, 0]) < -4 - TINY
        is_forced = np.append(False, one.decisions.forced.repeat(one.decisions.duration))
        is_emergency = is_forced & (is_hard | (one.trajectory.obs[:, 0] < TINY))
        is_jolt = (np.abs(np.diff(accel)) > 0.8 + TINY) & ~is_emergency[1:] & ~is_emergency[:-1]
        count += is_jolt.sum() + (accel > 4 + TINY).sum() + (is_hard & ~is_forced).sum()
    return count


def test_each_ramp_starts_where_the_last_has_ended():
    executor = executor_on(smooth(changes_mps2=[-0.5, 0, 1], shield=None))
    rising, falling = [0.2, 0.4, 0.6, 0.8, 1], [0.9, 0.8, 0.7, 0.6, 0.5]
    assert driven(executor, 2, 1, 0) == pytest.approx([*rising, *[1] * 5, *falling], abs=TINY)


def test_a_ramp_ends_at_the_envelope():
    executor = executor_on(smooth(changes_mps2=[3], shield=None))
    assert driven(executor, 0, 0, 0)[4:] == pytest.approx(
        [3, 3.2, 3.4, 3.6, 3.8, *[4] * 6], abs=TINY
    )


@given(st.floats(1.3, 6), st.floats(-4, 0), st.floats(-4, -0.5))
def test_a_stop_is_soft_and_hardly_longer(speed, accel, target):
    plan = ramps_from(np.array([accel]), np.array([[target]]), np.array([5]))
    ticks = accel_by_tick(np.array([speed]), np.array([accel]), plan, 140)[0, 0]
    speeds = speed + 0.1 * ticks.cumsum()
    assert np.abs(np.diff(ticks, prepend=accel)).max() <= 0.8 + 1e-6
    assert speeds[-1] == pytest.approx(0, abs=1e-9)
    assert speeds.min() > -1e-9
    line = np.interp(np.arange(1, 141), [0, 5], [accel, target])
    if abs(target - accel) <= 4:
        assert 0.1 * (speeds - np.maximum(speed + 0.1 * line.cumsum(), 0)).sum() < 0.06


@pytest.mark.parametrize("checks", [{"shield": None}, {}, {"foresight": Foresight()}])
def test_no_choice_leaves_the_limits(roundabout, checks):
    assert faults(at_random(smooth(**checks), roundabout)) == 0


def test_nor_in_steering_but_plans_of_constant_acceleration_do():
    road = synthetic_roundabout(seconds=40)
    assert faults(at_random(LanePlanner(smooth=True), road, SteeringBatch)) == 0
    assert faults(at_random(VelocityPlanner(), road)) > 100


def test_emergency_braking_begins_and_ends_at_once():
    planner = smooth(foresight=Foresight())
    executor = executor_on(planner, straight(x=11, speed=0, frames=4), speed=10)
    first = driven(executor, planner.fallback, planner.fallback)
    assert first == [-10] * 4
    freed = driven(executor, planner.option_names.index("+1.6 m/s² in 0.5 s"))
    assert freed[0] == pytest.approx(-4 + 0.32, abs=TINY)


@pytest.mark.parametrize(("gap", "allowed"), [(2.55, [0, 0]), (2.58, [1, 0]), (2.76, [1, 1])])
def test_the_shield_checks_the_ramp_and_not_its_mean_or_its_end(gap, allowed):
    """From 5 m/s, a ramp to a m/s² in five ticks covers 2.5 + 0.055·a m."""
    shield = Shield(margin_long_m=0, margin_lat_m=0, tail_ticks=0)
    planner = smooth(changes_mps2=[1, 4], shield=shield)
    mask = executor_on(planner, straight(x=4 + gap, speed=0)).mask[0, :2]
    assert mask.tolist() == allowed


@pytest.mark.parametrize("speed", [4.0, 9.0, 14.0])
@pytest.mark.parametrize("guarantee", [None, Guarantee()])
def test_foresight_stops_the_most_eager_driver_without_an_emergency(speed, guarantee):
    planner = smooth(foresight=Foresight(), guarantee=guarantee)
    traffic = scene(straight(speed=speed, frames=400), straight(x=80, speed=0, frames=400))
    test = evaluate_driving([traffic], ShieldedCruise(planner, speed), planner, max_ticks=300)
    (episode,), (row,) = test.episodes, test.rows
    assert (row["outcome"], row["distance_m"]) == ("timeout", pytest.approx(74.5, abs=1.5))
    assert episode.decisions.tick_acts.min() > -3.5


def test_the_guarantee_never_has_to_override_an_option_that_it_has_allowed(roundabout):
    planner = smooth(changes_mps2=[-4, -2, 0, 1, 3], shield=None, guarantee=Guarantee())
    aborts = 0
    for one in at_random(planner, roundabout):
        chosen = ~one.decisions.forced.repeat(one.decisions.duration)
        before = (np.diff(one.trajectory.obs[:-1, 0], prepend=one.trajectory.obs[0, 0]) / 0.1).clip(
            -4
        )
        is_moving = one.trajectory.obs[:-1, 0] > 2
        changes = np.abs(one.decisions.tick_acts[:, 0] - before)[chosen & is_moving]
        assert changes.max(initial=0) < 0.8 + TINY
        aborts += one.decisions.aborted.sum() + one.decisions.forced.sum()
    assert aborts


def test_a_numbered_fallback_brakes_fully_where_its_ramp_would_not_do(roundabout):
    planner = smooth(fallback=0)
    test = evaluate_driving([roundabout], ShieldedCruise(planner, 10), planner)
    assert test.metrics["at_fault_collision_rate"] < 0.1


def below_6(snapshot, accel, ticks):
    return (accel <= 0) | (snapshot.ego_speed[:, None] + accel * ticks * 0.1 <= 6)


def gentle(snapshot, accel, ticks):
    return (accel >= -1) & (accel <= 1.5)


class Below6:
    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        return np.where(below_6(snapshot, accel, ticks), -1, snapshot.slot[:, None]), ticks


@pytest.mark.parametrize("checks", [{"shield": None, "rules": [below_6]}, {"shield": Below6()}])
@pytest.mark.parametrize("kind", [VelocityPlanner, LanePlanner])
def test_a_users_speed_limit_holds_at_every_tick(checks, kind):
    road = on(TWO_LANES, through(5, 390, speed=4.0))
    batch = DrivingBatch if kind is VelocityPlanner else SteeringBatch
    episodes = at_random(kind(smooth=True, **checks), road, batch)
    assert 5.9 < max(one.trajectory.obs[:, 0].max() for one in episodes) <= 6 + TINY
    assert min(one.decisions.tick_acts[:, 0].min() for one in episodes) >= -4  # no emergency


def test_a_comfort_rule_sees_the_ends_of_a_ramp_and_the_peak_of_its_speed():
    planner = smooth(changes_mps2=[-1.2, -1, 1.4, 1.6], shield=None, comfort_rules=[gentle])
    assert executor_on(planner).mask[0, :4].tolist() == [False, True, True, False]
    # From 2 m/s², a fall by 4 gains 0.16 m/s in two ticks, and has lost 0.2 m/s at its end.
    for speed, is_allowed in (5.82, True), (5.86, False):
        planner = smooth(changes_mps2=[-4], shield=None, rules=[below_6])
        snapshot = executor_on(planner, speed=speed).situation().snapshot
        snapshot.vehicles["accel"][0, 0] = 2
        assert planner.feasible(snapshot)[0, 0] == is_allowed


@settings(max_examples=20)
@given(st.lists(st.integers(4, 10), min_size=1, max_size=6))
def test_labels_give_back_the_ramps_that_were_driven(options):
    planner = smooth(shield=None)
    accel = np.array(driven(executor_on(planner, speed=9.0), *options))
    speeds = 9 + 0.1 * np.append(0, accel.cumsum())
    labels, _ = planner.label(Trajectory(speeds[:, None], accel[:, None], False))
    assert labels[::5].tolist() == options


def test_standing_is_labelled_as_no_change():
    labels, _ = smooth().label(Trajectory(np.zeros((9, 1)), np.zeros((8, 1)), False))
    assert {smooth().option_names[label] for label in labels} == {"+0 m/s² in 0.5 s"}


def test_the_observer_shows_the_motion_of_the_ego_and_its_neighbours():
    observer = Observer(motion=True, neighbours=1)
    others = straight(x=-7, y=4), straight(x=16, y=4, speed=5 + 0.05 * np.arange(100))
    executor = executor_on(smooth(changes_mps2=[0.5], shield=None), *others, observer=observer)
    driven(executor, *[0] * 4)
    own, (other,) = observer.space.split(executor.situation().obs[0])
    own = dict(zip(observer.space.features, own, strict=True))
    other = dict(zip(observer.space.item_features, other, strict=True))
    assert (own["own_accel"], own["own_jerk"]) == pytest.approx((2, 1), abs=0.01)
    assert other["forward"] > 10  # the one behind is nearer to the ego
    assert other["accel"] == pytest.approx(0.5, abs=0.05)


@pytest.fixture(scope="module")
def demonstrations(roundabout):
    observer = Observer(motion=True)
    episodes = record_driving([roundabout], observer=observer)[:6]
    return Demonstrations(episodes, observer.space, DrivingBatch([roundabout]).action_space)


def test_a_vocabulary_of_ramps_finds_the_jerks_that_were_driven(demonstrations, roundabout):
    accel = np.tile(np.r_[np.arange(1, 41) * 0.05, 2 - np.arange(1, 21) * 0.1], 3)[:, None]
    episode = replace(
        demonstrations.trajectories[0],
        acts=accel,
        obs=np.zeros((181, *demonstrations.observation_space.shape)),
        rewards=None,
    )
    spaces = demonstrations.observation_space, demonstrations.action_space
    options = fit_manoeuvres(Demonstrations([episode], *spaces), 3, 2, smooth=True)
    assert [one[0, 0] for one in options.sequences] == pytest.approx([-1, -1, 0.5], abs=0.1)
    planner = ManoeuvrePlanner(options, foresight=Foresight())
    assert faults(at_random(planner, roundabout)) == 0


@pytest.mark.filterwarnings("ignore:one of the options")
def test_latent_options_keep_the_limits_too(demonstrations, roundabout):
    options = fit_latent(demonstrations, size=3, iterations=5, restarts=1)
    planner = ShieldedOptions(options, smooth=True)
    assert faults(at_random(planner, roundabout, observer=Observer(motion=True))) == 0


def curvatures(planner, road, human, aims):
    """Those of each tick, and how far the ego ever strays from the shield's curve."""
    env, found, astray = started(on(road, human)), [], 0
    for aim in aims:
        seen = env.snapshot(ROW)
        curve = shapely.LineString(planner.curves(seen, 30)[aim])
        names = [name.partition(" m/s")[0] for name in planner.option_names]
        plans = planner.start(seen, np.array([names.index(f"{aim}, +0")]))
        for tick in range(15):
            action = planner.act(env.snapshot(ROW), plans, np.array([tick]))
            env.step(ROW, action)
            found.append(action[0, 1])
            place = shapely.Point(env.snapshot(ROW).ego[0][["x", "y"]].item())
            astray = max(astray, curve.distance(place))
    return found, astray


@pytest.mark.parametrize(
    ("road", "human"),
    [(TWO_LANES, through(5, 390, speed=4.0)), (BEND, through(10, left_turn(30, 15), 45 + 90j))],
)
def test_the_curvature_does_not_jump_and_keeps_to_the_checked_curve(road, human):
    aims, jumps = ["shift left", "shift right", "keep", "shift right"], {}
    for is_smooth in True, False:
        found, astray = curvatures(LanePlanner(smooth=is_smooth, shield=None), road, human, aims)
        jumps[is_smooth] = max(abs(b - a) for a, b in pairwise([0, *found]))
        assert astray < 0.1
    assert jumps[True] < 0.35 * jumps[False]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"changes_mps2": []}, "at least one of changes_mps2"),
        ({"changes_mps2": [4.1]}, "changes_mps2 must be between -4 and 4"),
        ({"changes_mps2": [np.nan]}, "changes_mps2 must be"),
        ({"targets_mps": [0, 5]}, "smooth=false"),
        ({"relative": False}, "smooth=false"),
        ({"smooth": False, "changes_mps2": [0, 1]}, "smooth=true"),
    ],
)
def test_nonsense_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        smooth(**given)


def test_where_only_the_guarantees_backup_will_do_the_fallback_brakes_no_harder():
    """From 9 m/s, braking at 3 m/s² takes 13.5 m, and a ramp into that 0.8 m more."""
    planner = smooth(foresight=Foresight(), guarantee=Guarantee())
    executor = executor_on(planner, straight(x=18.3, speed=0, frames=400), speed=9.0)
    assert executor.mask[0].nonzero()[0].tolist() == [planner.fallback]
    assert driven(executor, planner.fallback) == [-3, -3]
