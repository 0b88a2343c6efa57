import math

import numpy as np
import pytest

from hrl.driving.env import DrivingEnv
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
