"""A user's rules, shields and features in steering. They are the same functions as along a path."""

import numpy as np
import pytest

from hrl.driving import Observer, SteeringBatch, evaluate_steering
from hrl.options import OptionsExecutor
from planners import LaneFollower, LanePlanner, Shield
from tests.maps import ROW, TWO_LANES, line, named, on, road_of, started, through
from tests.planners.test_lanes import fastest, option
from tests.toys import straight

FREE_ROAD = on(TWO_LANES, through(10, 390))
GOAL_ON_THE_LEFT = on(TWO_LANES, through(10, 100, 140 + 4j, 200 + 4j))


def below_8_mps(snapshot, accel, ticks):
    return (accel <= 0) | (snapshot.ego_speed[:, None] + accel * ticks * 0.1 <= 8)


def stay_in_lane(snapshot, accel, ticks):
    changes = np.isin(snapshot.aim, ["change left", "change right"])
    return np.broadcast_to(~changes[:, None], accel.shape)


def never(snapshot, accel, ticks):
    return np.zeros(accel.shape, bool)


class Below8Mps:
    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        return np.where(below_8_mps(snapshot, accel, ticks), -1, snapshot.slot[:, None]), ticks


def top_speed(planner):
    test = evaluate_steering([FREE_ROAD], fastest, planner, max_ticks=60)
    return test.episodes[0].info["drive"].speed.max()


@pytest.mark.parametrize(
    "given", [{"rules": [below_8_mps]}, {"comfort_rules": [below_8_mps]}, {"shield": Below8Mps()}]
)
def test_a_speed_limit_holds(given):
    assert 7.7 < top_speed(LanePlanner(**given)) < 8.001
    assert top_speed(LanePlanner()) > 12


def test_a_rule_sees_the_aim_and_is_named_as_the_reason():
    planner, seen = LanePlanner(rules=[stay_in_lane]), started(FREE_ROAD).snapshot(ROW)
    expected = LanePlanner().feasible(seen)[0]
    assert expected[option("change left")]
    expected[48:60] = False
    np.testing.assert_array_equal(planner.feasible(seen)[0], expected)
    reasons = planner.reasons(seen)
    assert reasons[option("change left")] == "stay_in_lane"
    assert (reasons[option("change right")], reasons[option("keep")]) == ("not on offer", None)


@pytest.mark.parametrize(("kind", "ticks"), [("rules", 2), ("comfort_rules", 5)])
def test_only_a_binding_rule_aborts_a_plan(kind, ticks):
    def before_the_line(snapshot, accel, ticks):
        return (accel <= 0) | (snapshot.ego["x"] < 10.9)[:, None]

    executor = OptionsExecutor(SteeringBatch([FREE_ROAD]), LanePlanner(**{kind: [before_the_line]}))
    executor.reset()
    decision = executor.step([option("keep", "+1")])
    assert (decision.duration[0], decision.aborted[0]) == (ticks, kind == "rules")


@pytest.mark.parametrize("given", [{}, {"shield": None}])
def test_where_the_rules_allow_nothing_the_ego_brakes_in_its_lane(given):
    executor = OptionsExecutor(SteeringBatch([FREE_ROAD]), LanePlanner(rules=[never], **given))
    executor.reset()
    assert executor.forced[0]
    assert executor.step([60]).tick_acts[0] == pytest.approx([-10, 0], abs=1e-3)


def test_a_rule_sees_the_same_behind_any_shield():
    places = []

    def noting(snapshot, accel, ticks):
        places.append(snapshot.ego["s"][0])
        return np.ones(accel.shape, bool)

    for given in {}, {"shield": None}, {"shield": Below8Mps()}:
        LanePlanner(rules=[noting], **given).feasible(started(FREE_ROAD).snapshot(ROW))
    assert places == pytest.approx([10] * 3, abs=0.1)


def test_comfort_rules_that_allow_nothing_are_ignored():
    seen = started(FREE_ROAD).snapshot(ROW)
    masks = (LanePlanner(**given).feasible(seen) for given in ({"comfort_rules": [never]}, {}))
    np.testing.assert_array_equal(*masks)


def test_a_plan_that_a_rule_forbids_does_not_push_out_those_that_it_allows():
    """Behind a standing car the shield prefers to change lanes. Without that, braking is left."""
    recording = on(TWO_LANES, through(10, 390, speed=12), straight(x=38, speed=0, frames=300))
    seen = started(recording).snapshot(ROW)
    free, ruled = (LanePlanner(rules=rules).feasible(seen)[0] for rules in ([], [stay_in_lane]))
    assert free[48:60].any()
    assert ruled[24:36].any()
    assert not ruled[48:60].any()


@pytest.mark.parametrize(("beside", "culprit"), [(3, 2), (40, None)])
def test_a_shield_is_asked_about_the_curve_of_each_aim(beside, culprit):
    """The box shield knows nothing of lanes. A car stands where a change to the left leads."""
    road = road_of(*(line(y, 400 + y) for y in (0, 4j, 40j)))
    recording = on(road, through(10, 390, speed=15), straight(x=43, y=beside, speed=0))
    reasons = LanePlanner(shield=Shield()).reasons(started(recording).snapshot(ROW))
    assert (reasons[option("change left")], reasons[option("keep")]) == (culprit, None)


def test_the_box_shield_stops_a_steering_ego_behind_a_standing_car():
    recording = on(road_of(line(0, 400)), through(10, 390), straight(x=80, speed=0, frames=300))
    for shield, outcome in (Shield(), "timeout"), (None, "collision"):
        test = evaluate_steering([recording], fastest, LanePlanner(shield=shield), max_ticks=200)
        assert test.rows[0]["outcome"] == outcome


def test_a_driver_that_must_stay_in_its_lane_changes_lanes_only_when_its_route_does():
    def aims(planner):
        test = evaluate_steering([GOAL_ON_THE_LEFT], LaneFollower(planner), planner)
        return set(test.episodes[0].decisions.option // 12)

    assert 4 in aims(LanePlanner())
    assert 4 not in aims(LanePlanner(rules=[stay_in_lane]))


def test_a_feature_can_read_the_route():
    def to_goal(snapshot):
        return snapshot.route["goal_x"] - snapshot.ego["x"]

    env = started(FREE_ROAD, observer=Observer("lanes", features=[to_goal]))
    assert named(env, env.first_obs)["to_goal"] == pytest.approx(379.5)
