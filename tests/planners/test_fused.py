"""The fused kernel must do exactly what the executor's own loop does."""

from dataclasses import fields
from functools import wraps

import numpy as np
import pytest

from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
from hrl.driving.perception.observations import Observer
from hrl.driving.scoring.public import evaluate_driving
from hrl.errors import InputError
from hrl.options import GymBatch, OptionsExecutor
from hrl.policies.random import RandomPolicy
from planners import Foresight, Guarantee, Shield, ShieldedCruise, VelocityPlanner
from planners.driving import velocity
from tests.toys import scene, straight

PAPER = {"targets_mps": [0, 2, 6, 10], "relative": False, "fallback": 0}
GUARANTEED = {"foresight": Foresight(), "guarantee": Guarantee(margin_m=0.3)}


def others_speed(snapshot):
    others, present = snapshot.others()
    return (others["speed"] * present).sum(axis=1) + (others["path_points"] * present).sum(
        axis=1
    ) / 99


def slow_in_stripes(snapshot, accel, ticks):
    """It changes its mind as the ego moves, and so aborts plans."""
    return (accel * ticks <= 0) | (snapshot.ego["s"] % 7 < 5)[:, None]


def gentle(snapshot, accel, ticks):
    return abs(accel) < 1.2


class KeepsToStripes(Shield):
    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        culprit, when = super().conflicts(snapshot, accel, ticks, earliest=earliest)
        return np.where(slow_in_stripes(snapshot, accel, ticks), culprit, 0), when


class Looped(VelocityPlanner):
    def _fused_runner(self, env, **settings):
        return None


def play(executor, steps, **limits):
    policy, rng = RandomPolicy(seed=0), np.random.default_rng(0)
    executor.reset(seeds=range(executor.env.num_envs))
    for _ in range(steps):
        rows = rng.permutation(executor.env.num_envs)[5:]
        decisions = executor.step(policy(executor.situation(rows)), rows, **limits)
        yield decisions, list(executor.infos), executor.forced.copy()
        if decisions.ended.any():
            executor.reset(rows[decisions.ended])


def assert_same_step(ours, theirs):
    for field in fields(ours[0]):
        values = getattr(ours[0], field.name), getattr(theirs[0], field.name)
        np.testing.assert_array_equal(*values, field.name, strict=True)
    assert ours[1] == theirs[1]
    np.testing.assert_array_equal(ours[2], theirs[2])


@pytest.fixture
def warnings(caplog):
    """Gives the messages that were logged, as if the process were new."""
    velocity._warn_of_general_loop.cache_clear()
    return lambda: caplog.messages


@pytest.mark.parametrize(
    ("planner", "env", "settings", "limits"),
    [
        ({}, {"start_jitter_ticks": 30}, {}, {}),
        ({}, {"forecast": "heading", "max_ticks": 53}, {"redecide_forced": True}, {}),
        ({"comfort_rules": [gentle]}, {}, {}, {}),
        (
            {"rules": [slow_in_stripes]},
            {"observer": Observer(features=[others_speed]), "forecast": "heading"},
            {},
            {"max_episode_ticks": 47},
        ),
        ({"foresight": Foresight(), "fallback": 0}, {"start_jitter_ticks": 30}, {}, {}),
        ({"foresight": Foresight(), "shield": KeepsToStripes()}, {}, {}, {}),
        ({"smooth": True, "foresight": Foresight()}, {"observer": Observer(motion=True)}, {}, {}),
        (GUARANTEED | {"smooth": True, "rules": [slow_in_stripes]}, {}, {}, {}),
        (GUARANTEED, {"start_jitter_ticks": 30}, {}, {}),
        (GUARANTEED | {"rules": [slow_in_stripes]}, {"forecast": "heading"}, {}, {}),
        (
            {
                "targets_mps": [0, 1],
                "ticks": 20,
                "shield": None,
                "fallback": 1,
                "guarantee": Guarantee(),
            },
            {},
            {},
            {},
        ),
        ({"shield": None}, {"traffic": "replay"}, {}, {"max_episode_ticks": 47}),
        (
            PAPER | {"ticks": [1, 9, 5, 2], "shield": Shield("circles", ignore_followers=False)},
            {"observer": Observer("sectors")},
            {},
            {},
        ),
    ],
)
def test_it_equals_the_loop(roundabout, planner, env, settings, limits):
    def executor(kind, threads):
        batch = DrivingBatch([roundabout], 100, **env)
        return OptionsExecutor(batch, kind(**planner), threads=threads, **settings)

    fused, looped = executor(VelocityPlanner, 3), executor(Looped, 1)
    assert (fused._fused is None, looped._fused is None) == (False, True)
    seen = dict.fromkeys(["terminated", "aborted", "forced"], 0)
    for ours, theirs in zip(play(fused, 30, **limits), play(looped, 30, **limits), strict=True):
        assert_same_step(ours, theirs)
        seen = {name: count + getattr(ours[0], name).sum() for name, count in seen.items()}
    assert seen["terminated"]
    assert all(seen.values()) or planner == {"shield": None}


def test_an_env_with_a_step_of_its_own_is_stepped(roundabout):
    class Paying(DrivingBatch):
        def step(self, rows, actions):
            return super().step(rows, actions)._replace(rewards=np.ones(len(rows)))

    decisions, _, _ = next(play(OptionsExecutor(Paying([roundabout], 8), VelocityPlanner()), 1))
    assert (decisions.tick_rewards == 1).all()


def test_an_episode_that_was_ended_behind_its_back_is_refused(roundabout):
    env = DrivingBatch([roundabout], max_ticks=1)
    executor = OptionsExecutor(env, VelocityPlanner(shield=None))
    executor.reset()
    env.step(np.array([0]), np.zeros(1))
    with pytest.raises(InputError, match="expected reset"):
        executor.step([0])


PARTS = (VelocityPlanner, Shield, Observer, DrivingBatch)


def executor_with(recording, subclass, planner_class=VelocityPlanner):
    """An executor in which `subclass` takes the place of its base class."""
    planner, shield, observer, batch = (
        subclass if issubclass(subclass, part) else part for part in (planner_class, *PARTS[1:])
    )
    return OptionsExecutor(batch([recording], 16, observer=observer()), planner(shield=shield()))


def overriding(base, method):
    """A subclass named `Mine`, whose `method` counts its calls."""

    @wraps(getattr(base, method))
    def counted(self, *args, **kwargs):
        type(self).calls += 1
        return getattr(base, method)(self, *args, **kwargs)

    return type("Mine", (base,), {method: counted, "calls": 0})


def assert_plays_like_the_loop(executor, recording):
    looped = executor_with(recording, object, Looped)
    for ours, theirs in zip(play(executor, 8), play(looped, 8), strict=True):
        assert_same_step(ours, theirs)


@pytest.mark.parametrize(
    ("base", "method"),
    [
        (VelocityPlanner, "start"),
        (VelocityPlanner, "label"),
        (Shield, "conflicts"),
        (Observer, "__post_init__"),
        (DrivingBatch, "reset"),
    ],
)
def test_a_subclass_keeps_the_kernel_if_that_replaces_none_of_its_methods(
    roundabout, warnings, base, method
):
    executor = executor_with(roundabout, overriding(base, method))
    assert executor._fused is not None
    assert_plays_like_the_loop(executor, roundabout)
    assert warnings() == []


@pytest.mark.parametrize(
    ("base", "method"),
    [
        *((VelocityPlanner, name) for name in ("act", "status", "feasible", "accelerations")),
        (Observer, "__call__"),
        (DrivingBatch, "step"),
        (DrivingBatch, "snapshot"),
    ],
)
def test_an_override_that_the_kernel_would_skip_is_called_and_named_in_one_warning(
    roundabout, warnings, base, method
):
    mine = overriding(base, method)
    executor_with(roundabout, mine)
    executor = executor_with(roundabout, mine)
    assert executor._fused is None
    assert_plays_like_the_loop(executor, roundabout)
    assert mine.calls >= 8
    (message,) = warnings()
    assert f"cannot call Mine.{method}, so options run in the general loop" in message


def test_a_method_that_is_assigned_to_an_instance_is_an_override(roundabout, warnings):
    planner = VelocityPlanner()
    planner.act = VelocityPlanner().act
    assert OptionsExecutor(DrivingBatch([roundabout]), planner)._fused is None
    assert "VelocityPlanner.act" in warnings()[0]


def test_our_own_envs_without_a_kernel_give_no_warning(warnings, tmp_path):
    recordings, planner = [scene(straight())], VelocityPlanner()
    assert OptionsExecutor(GymBatch([DrivingEnv(recordings)]), planner)._fused is None
    evaluate_driving(recordings, ShieldedCruise(planner), planner, trajectories=tmp_path / "t")
    assert warnings() == []


class Slow(VelocityPlanner):
    """Holds each plan's acceleration, times `gain`, for 40 ticks."""

    gain = 0.1

    def start(self, snapshot, options):
        plans = super().start(snapshot, options)
        plans["accel"], plans["ticks"] = self.gain * plans["accel"], 40
        return plans


def test_the_kernel_runs_a_subclasses_plans_that_outlast_every_option(roundabout):
    fused = executor_with(roundabout, Slow)
    looped = executor_with(roundabout, type("SlowLoop", (Slow, Looped), {}))
    assert (fused._fused is None, looped._fused is None) == (False, True)
    longest = 0
    for ours, theirs in zip(play(fused, 5), play(looped, 5), strict=True):
        assert_same_step(ours, theirs)
        longest = max(longest, ours[0].duration.max())
    assert longest == 40


def test_the_kernel_refuses_a_plan_that_is_not_finite(roundabout):
    executor = executor_with(roundabout, type("Broken", (Slow,), {"gain": np.nan}))
    with pytest.raises(InputError, match="finite accelerations"):
        next(play(executor, 1))


def test_the_kernel_runs_plans_that_carry_python_objects(roundabout):
    class Noting(VelocityPlanner):
        def start(self, snapshot, options):
            fields = [("accel", "f8"), ("note", "O"), ("ticks", "i8")]
            plans = np.zeros(len(options), fields)
            plans[["accel", "ticks"]] = super().start(snapshot, options)[["accel", "ticks"]]
            return plans

    executor = executor_with(roundabout, Noting)
    assert executor._fused is not None
    assert_plays_like_the_loop(executor, roundabout)


def test_a_wrapper_around_the_planner_is_not_skipped(roundabout):
    class Coasting:
        planner = VelocityPlanner()

        def __getattr__(self, name):
            return getattr(self.planner, name)

        def act(self, snapshot, plans, elapsed):
            return np.zeros((len(plans), 1))

    decisions, _, _ = next(play(OptionsExecutor(DrivingBatch([roundabout], 16), Coasting()), 1))
    assert (decisions.tick_acts == 0).all()
