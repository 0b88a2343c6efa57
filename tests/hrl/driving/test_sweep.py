"""The broad phase may leave out only vehicles that make no difference."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.motion import vehicles_overlap
from hrl.driving.kinematics.traffic import VEHICLE, TrafficSnapshot
from hrl.driving.perception.observations import Observer
from hrl.driving.simulator import outcomes
from hrl.protocols import Situation
from hrl.runtime.compiling import kernel
from planners import Idm, VelocityPlanner


@st.composite
def crowds(draw):
    """One scene of straight paths, with every vehicle as an ego."""
    rng, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 60))
    one = np.zeros(count, VEHICLE)
    one["x"], one["y"] = rng.uniform(0, draw(st.permutations([25, 400])), (count, 2)).T
    heading = rng.integers(4, size=count) * np.pi / 2 + rng.normal(0, 0.1, count)
    one["cos"], one["sin"], one["speed"] = np.cos(heading), np.sin(heading), rng.gamma(2, 5, count)
    one["length"], one["width"] = rng.uniform(1, 15, count), rng.uniform(1, 3, count)
    one["path_start"], one["path_points"], one["path_length"] = np.arange(count), 1, 100
    waypoints = np.column_stack([one[name] for name in ("x", "y", "cos", "sin")])
    rows = np.arange(count)
    return TrafficSnapshot(one[None], np.array([count]), waypoints, 0 * rows, rows)


@given(crowds())
def test_egos_of_one_scene_see_and_do_what_each_would_alone(crowd):
    def idm(snapshot):
        return Idm()(Situation(None, None, None, snapshot))

    for ask in Observer(radius_m=30), Observer("sectors"), VelocityPlanner().feasible, idm:
        alone = [ask(crowd.take(np.array([row]))) for row in range(len(crowd))]
        np.testing.assert_array_equal(ask(crowd), np.concatenate(alone))


@kernel
def find_hits(snapshot, index, apart, hits):
    for slot in range(len(hits)):
        nearby = index.slots[near_ego(index, snapshot, slot, 0.0, 0.0)]
        hits[slot] = outcomes.find_hit(snapshot[0][0], slot, nearby, apart)


@given(crowds())
def test_overlaps_are_those_of_all_pairs(crowd):
    present, index = crowd.vehicles[0], SpatialIndex.empty(crowd.vehicles)
    expected = [
        next((j for j, b in enumerate(present) if i != j and vehicles_overlap(a, b)), -1)
        for i, a in enumerate(present)
    ]
    hits, apart = np.empty(len(crowd), np.int64), np.zeros(0, np.int64)
    find_hits(crowd.arrays, index, apart, hits)
    overlap = outcomes.any_overlap(present, index, apart)
    assert (hits.tolist(), overlap) == (expected, max(expected) >= 0)
