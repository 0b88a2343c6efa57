import math
from dataclasses import replace

import numpy as np
import pytest

from hrl.driving import DrivingBatch, DrivingEnv, Observer, SharedDriving
from hrl.errors import InputError
from planners import VelocityPlanner
from tests.toys import scene, straight


def oncoming(turns_in):
    """In the next lane. After 2 m it either keeps on or turns across the ego's path."""
    track = straight(x=14, y=4, heading=math.pi)
    if turns_in:
        turned = straight(x=12, y=4, heading=-2.3, frames=96)
        track |= {k: np.concatenate([track[k][:4], turned[k]]) for k in ("x", "y", "heading")}
    return track


def seen(forecast, other):
    env = DrivingEnv([scene(straight(), other)], forecast=forecast)
    obs, _ = env.reset(options={"ego": 0})
    snapshot = env.snapshot()
    return (
        obs.tolist(),
        VelocityPlanner().feasible(snapshot).tolist(),
        snapshot.vehicles[0, :2].tolist(),
    )


def test_with_headings_alone_a_route_changes_neither_observation_nor_mask_nor_snapshot():
    assert seen("heading", oncoming(True)) == seen("heading", oncoming(False))
    for turning, passing in zip(*(seen("route", oncoming(t)) for t in (True, False)), strict=True):
        assert turning != passing


def everything(snapshot):
    return [array.tolist() for array in snapshot.arrays]


def futures():
    """Two recordings that agree for their first two ticks, and not later."""
    behind, later = straight(x=-12), straight(x=5, y=30, first=50, frames=300)
    turning = behind | {"y": np.where(np.arange(100) > 8, 9.0, 0.0)}
    one = scene(oncoming(False), behind, straight())
    other = scene(later, oncoming(True), turning, straight(), later)
    return one, replace(other, track_ids=np.array([0, *one.track_ids, 99]))


@pytest.mark.parametrize(("forecast", "same"), [("heading", True), ("route", False)])
def test_with_headings_alone_the_whole_snapshot_is_blind_to_the_future(forecast, same):
    given = []

    class Watcher(Observer):
        def __call__(self, snapshot):
            given.append(everything(snapshot))
            return super().__call__(snapshot)

    for recording, ego in zip(futures(), (2, 3), strict=True):
        env = DrivingEnv([recording], forecast=forecast, observer=Watcher(), traffic="replay")
        env.reset(options={"ego": ego})
        env.step([1.0])
        given.append(everything(env.snapshot()))
    assert len(given) == 6
    assert (given[:3] == given[3:]) == same


@pytest.mark.parametrize(("forecast", "same"), [("heading", True), ("route", False)])
def test_a_vehicle_of_a_shared_scene_is_blind_to_the_future_too(forecast, same):
    given = []
    for recording in futures():
        env = SharedDriving([recording], forecast=forecast)
        env.admit()
        env.step({})
        rows, _ = env.admit()["vehicle"]
        given.append(everything(env.snapshot("vehicle", rows[-1:])))
    assert (given[0] == given[1]) == same


def test_with_headings_alone_the_waypoints_are_the_egos_paths_and_the_simulator_is_hidden():
    env = DrivingBatch([scene(straight(), straight(x=-12, speed=9))], 2, forecast="heading")
    rows = np.arange(2)
    env.reset(rows, [None] * 2, [{"ego": 0}, {"ego": 1}])
    env.step(rows, np.zeros(2))
    assert env.simulator.vehicles["taken_over"][0, 1]  # which tells that its path meets the ego
    snapshot = env.snapshot(rows[:1])
    np.testing.assert_allclose(snapshot.waypoints[:, 0], np.arange(0, 49.6, 0.25))
    assert snapshot.vehicles[["taken_over", "track"]].tolist() == [[(False, -1)] * 2]
    both = env.snapshot(rows)
    assert both.waypoints[both.vehicles["path_start"][:, 0], 0].tolist() == [0, -12]


def test_on_straight_paths_the_two_forecasts_agree():
    crossing = straight(x=10, y=-10, heading=math.pi / 2)
    (obs, mask, _), (route_obs, route_mask, _) = (seen(f, crossing) for f in ("heading", "route"))
    assert obs == pytest.approx(route_obs, abs=1e-4)
    assert mask == route_mask
    assert 0 < sum(mask[0]) < 12


def test_the_traffic_still_follows_its_routes():
    env = DrivingEnv([scene(straight(speed=0.1), oncoming(True))], forecast="heading")
    env.reset(options={"ego": 0})
    for _ in range(10):
        env.step([0.0])
    assert env.snapshot().vehicles["y"][0, 1] == pytest.approx(4 + 3 * math.sin(-2.3), abs=0.01)


def test_an_unknown_forecast_is_refused():
    with pytest.raises(InputError, match="forecast must be one of route, heading"):
        DrivingEnv([scene(straight())], forecast="psychic")
