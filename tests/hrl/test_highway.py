import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hrl.driving.kinematics.motion import pose_ahead
from hrl.options import GymBatch, OptionsWrapper
from hrl.rollouts import rollout
from planners import Cruise, Guarantee, ShieldedCruise, VelocityPlanner

behavior = pytest.importorskip("highway_env.vehicle.behavior", reason="needs the extra `highway`")
SCENES = pytest.mark.parametrize("scene", ["roundabout", "intersection"])


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_it_passes_gymnasiums_checker_and_renders():
    env = gym.make("hrl/Highway-v0", render_mode="rgb_array")
    check_env(env.unwrapped, skip_render_check=True)
    assert env.unwrapped.render().shape == (600, 600, 3)


@SCENES
def test_the_ego_obeys_its_acceleration_and_keeps_to_the_path_in_the_snapshot(scene):
    env = gym.make("hrl/Highway-v0", scene=scene).unwrapped
    speed = env.reset(seed=0)[0][0]
    env.highway.road.vehicles[:] = [env.highway.vehicle]
    start = env.snapshot()
    for tick in range(1, 61):
        obs, _, _, _, info = env.step(np.array([-0.5]))
        assert obs[0] == pytest.approx(speed - 0.05 * tick, abs=1e-4)
        forecast = pose_ahead(start.waypoints, start.vehicles[0, 0], info["distance_m"])
        assert np.hypot(*(env.highway.vehicle.position - forecast[:2])) < 1.5
    assert [env.step(np.array([-10]))[0][0] for _ in range(12)][-1] == 0


@pytest.mark.parametrize(("forecast", "same"), [("heading", True), ("route", False)])
def test_with_headings_alone_the_snapshot_is_blind_to_the_others_routes(forecast, same):
    given = []
    for exit_node in ("nxr", "wxr"):
        env = gym.make("hrl/Highway-v0", forecast=forecast).unwrapped
        env.reset(seed=0)
        for other in env.highway.road.vehicles[1:]:
            other.plan_route_to(exit_node)
        env._observe()  # a step would let them act on their routes
        given.append([array.tolist() for array in env.snapshot().arrays])
    assert (given[0] == given[1]) == same


@pytest.mark.parametrize(("scene", "episodes"), [("roundabout", 6), ("intersection", 3)])
def test_the_shield_avoids_crashes_that_cruising_has(scene, episodes):
    env, planner = (
        GymBatch([gym.make("hrl/Highway-v0", scene=scene) for _ in range(2)]),
        VelocityPlanner(),
    )

    def crashes(*agent):
        runs = rollout(env, *agent, episodes=episodes, seed=0, max_episode_ticks=80)
        return sum(episode.info["crashed"] for episode in runs)

    assert crashes(ShieldedCruise(planner, 9), planner) < crashes(Cruise(9))


@pytest.mark.parametrize(("ahead", "speed"), [(110, 30.0), (250, 0.0)])
def test_on_the_motorway_the_guarantee_stops_from_30_mps_behind_a_car(ahead, speed):
    def crashes(planner):
        env = OptionsWrapper(gym.make("hrl/Highway-v0", scene="motorway"), planner)
        env.reset(seed=0)
        road, ego = env.unwrapped.highway.road, env.unwrapped.highway.vehicle
        ego.speed = 30.0
        leader = behavior.IDMVehicle(road, ego.position + np.array([ahead, 0]), speed=speed)
        leader.act = lambda: None
        road.vehicles[:] = [ego, leader]
        ended = False
        while not ended:
            leader.action["acceleration"] = max(-6.0, -leader.speed / 0.1)
            _, _, terminated, truncated, info = env.step(np.flatnonzero(env.action_masks())[-1])
            ended = terminated or truncated
        assert info["distance_m"] > 170
        return info["crashed"]

    assert crashes(VelocityPlanner([0], 1, shield=None))
    assert not crashes(VelocityPlanner([0], 1, shield=None, guarantee=Guarantee()))


def test_the_intersection_leaves_the_roundabouts_drivers_alone():
    before = behavior.IDMVehicle.DISTANCE_WANTED
    gym.make("hrl/Highway-v0", scene="intersection").reset(seed=0)
    assert behavior.IDMVehicle.DISTANCE_WANTED == before == 10
