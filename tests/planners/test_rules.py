"""A user's features and rules, beside the built-in observer and shield."""

import numpy as np
import pytest

from discriminators.audit.shortcuts import feature_groups
from hrl.driving import DrivingEnv, Observer
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from planners import Shield, VelocityPlanner


def leader_count(snapshot):
    return snapshot.others()[1].sum(axis=1)


def gentle(snapshot, accel, ticks):
    return accel >= -1


def no_speeding_up(snapshot, accel, ticks):
    return accel <= 0


class AllowsBelow:
    """A shield that allows only the accelerations below a bound."""

    def __init__(self, bound):
        self.bound = bound

    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        return np.where(accel < self.bound, -1, 0), ticks


@pytest.fixture
def snapshot(roundabout):
    """An ego that is fast enough for every option to have its full acceleration."""
    env = DrivingEnv([roundabout])
    env.reset(options={"ego": 9})
    env.snapshot().vehicles["speed"][0, 0] = 8.0
    return env.snapshot()


@pytest.mark.parametrize(("form", "column"), [("neighbours", 11), ("sectors", 2)])
def test_a_feature_is_a_named_column_before_the_other_vehicles(snapshot, form, column):
    observer = Observer(form, features=[leader_count])
    others = snapshot.counts[0] - 1
    assert others > 0
    np.testing.assert_array_equal(
        observer(snapshot), np.insert(Observer(form)(snapshot), column, others, 1)
    )
    assert feature_groups(observer.space)["leader_count"] == [column]


def test_a_comfort_rule_masks_until_it_would_leave_nothing(snapshot):
    def allowed(bound):
        planner = VelocityPlanner(shield=AllowsBelow(bound), comfort_rules=[gentle])
        assert planner.broken_rules(snapshot, 0) == ["gentle"]
        return planner.accelerations(snapshot.ego_speed)[0, planner.feasible(snapshot)[0, :-1]]

    assert allowed(0.1).tolist() == [-1, -0.5, 0]
    assert allowed(-4).tolist() == [-10, -5]


def test_only_a_safety_rule_limits_the_fallback(snapshot):
    def evasion(**rules):
        planner = VelocityPlanner(shield=AllowsBelow(9), **rules)
        return planner.start(snapshot, np.array([planner.fallback]))["accel"][0]

    assert evasion(comfort_rules=[no_speeding_up]) == 2
    assert evasion(rules=[no_speeding_up]) == 0


@pytest.mark.parametrize(("kind", "ticks"), [("rules", 2), ("comfort_rules", 5)])
def test_only_a_safety_rule_aborts_a_plan(roundabout, kind, ticks):
    planner = VelocityPlanner(shield=None, **{kind: [lambda _, accel, left: left > 3]})
    env = OptionsWrapper(DrivingEnv([roundabout]), planner)
    env.reset(seed=0)
    assert env.step(7)[4]["ticks"] == ticks


def test_a_rule_leaves_the_shield_in_place(snapshot):
    wide = Shield(margin_long_m=500, margin_lat_m=500, ignore_followers=False)
    assert not VelocityPlanner(shield=wide, rules=[gentle]).feasible(snapshot).any()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ([lambda snapshot: np.zeros((1, 2))], "a number for each ego"),
        ([lambda snapshot: np.array([np.nan])], "got NaN"),
        ([gentle], r"a function of \(snapshot\)"),
        ([leader_count, leader_count], "two of features are called leader_count"),
        (["this"], "expected module.name"),
        (["no_such_module.f"], "cannot import"),
        ("mine.crowd", "to be a list"),
    ],
)
def test_a_wrong_feature_is_named(snapshot, features, message):
    with pytest.raises(InputError, match=message):
        Observer(features=features)(snapshot)


def test_a_rule_must_give_booleans(snapshot):
    with pytest.raises(InputError, match=r"booleans of shape \(1, 12\)"):
        VelocityPlanner(rules=[lambda _, accel, ticks: accel]).feasible(snapshot)


def test_a_subclass_that_adds_a_column_is_told_of_features(roundabout):
    class Wider(Observer):
        def __call__(self, snapshot):
            return np.pad(super().__call__(snapshot), [(0, 0), (0, 1)])

    with pytest.raises(InputError, match=r"env\.observer\.features"):
        DrivingEnv([roundabout], observer=Wider()).reset()
