import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from stable_baselines3.common.env_checker import check_env as sb3_check

from hrl.driving.envs.speed import DrivingEnv
from hrl.driving.perception.observations import Observer
from hrl.driving.scoring.public import record_driving
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.state import ABSENT, DRIVING, REPLAYED, TIMEOUT, WAITING
from hrl.errors import InputError
from tests.toys import scene, straight

FIRST = np.zeros(1, np.int64)


def started(*tracks, **settings):
    env = DrivingEnv([scene(*tracks)], **settings)
    return env, env.reset(options={"ego": 0})[0]


def present(env):
    snapshot = env.snapshot()
    return snapshot.vehicles[0, : snapshot.counts[0]]


def to_the_end(env, accel=0.0):
    ticks = 1
    while not any((result := env.step([accel]))[2:4]):
        ticks += 1
    return ticks, *result[1:]


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("form", ["neighbours", "sectors"])
def test_the_registered_env_passes_both_checkers(form):
    env = gym.make("hrl/Driving-v0", observer=Observer(form))
    gymnasium_check(env.unwrapped)
    sb3_check(env)
    assert env.reset(seed=0)[0] in env.observation_space


@pytest.mark.parametrize(
    ("speed", "accel", "expected"),
    [(5, 2, (0.51, 5.2)), (5, 99, (0.55, 6)), (5, -99, (0.45, 4)), (0.4, -10, (0.02, 0))],
)
def test_a_tick_by_hand(speed, accel, expected):
    env, _ = started(straight(speed=speed))
    env.step([accel])
    assert present(env)[["s", "speed"]][0].tolist() == pytest.approx(expected)


def test_the_three_outcomes():
    ticks, reward, terminated, _, info = to_the_end(started(straight(speed=4, frames=20))[0], 1)
    assert (ticks, reward, terminated, info["outcome"]) == (16, 1, True, "arrived")
    ticks, reward, terminated, _, info = to_the_end(
        started(straight(), straight(x=10.2, speed=0))[0]
    )
    assert (ticks, reward, terminated, info["outcome"]) == (13, -1, True, "collision")
    assert info["other_track_id"] == 2
    env, _ = started(straight())
    assert to_the_end(env, -10)[:4] == (1000, 0, False, True)
    with pytest.raises(InputError, match="expected reset"):
        env.step([0])


def test_vehicles_appear_at_their_time_and_leave_at_their_paths_end():
    env, _ = started(
        straight(first=5), straight(y=9, frames=9, speed=4.9), straight(y=19, first=11)
    )
    assert present(env)["x"][1] == pytest.approx(5 * 0.49)
    seen = []
    for _ in range(7):
        env.step([0])
        seen.append(present(env)["track_id"].tolist())
    assert seen[1] == [1, 2]
    assert seen[3:] == [[1], [1], [1, 3], [1, 3]]


def test_replay_runs_into_a_standing_ego_and_reactive_traffic_brakes_by_idm():
    tracks = straight(x=15, speed=np.linspace(0, 9, 100)), straight(speed=6)
    assert to_the_end(started(*tracks, traffic="replay")[0])[-1]["outcome"] == "collision"
    env, _ = started(*tracks)
    env.step([0])
    desired = 3 + 0.5 * 6 + 6 * 6 / (2 * math.sqrt(7.5))
    idm = 3 * (1 - (6 / 8.94) ** 4 - (desired / 13.25) ** 2)  # the path is within 2 m after 13 m
    assert present(env)["accel"][1] == pytest.approx(idm)
    assert to_the_end(env)[-1]["outcome"] == "timeout"
    env.reset(options={"ego": 0})
    assert not present(env)["taken_over"].any()


def test_only_the_ego_and_those_taken_over_lead():
    env, _ = started(straight(y=50), straight(x=10, speed=1), straight(speed=6))
    env.step([0])
    assert not present(env)["taken_over"].any()
    env, _ = started(straight(x=35, speed=0.1), straight(x=23, speed=6), straight(x=11, speed=9))
    flags = [env.step([0]) and present(env)["taken_over"].tolist() for _ in range(2)]
    assert flags == [[False, True, False], [False, True, True]]


def test_recorded_accelerations_retrace_the_recording(roundabout):
    for track, trajectory in enumerate(record_driving([roundabout])):
        recorded = roundabout.speed[roundabout.rows(track)]
        assert abs(len(trajectory.obs) - len(recorded)) <= 1
        np.testing.assert_allclose(trajectory.obs[: len(recorded), 0], recorded, atol=0.03)


def test_no_vehicle_is_dropped_from_a_jam():
    tracks = [straight(x=19, speed=0.1), *(straight(speed=3, first=5 * n) for n in range(80))]
    env, _ = started(*tracks)
    to_the_end(env, -10)
    assert len(present(env)) == 81


def test_jitter_shifts_the_traffic_but_never_onto_the_ego_and_never_doubles_it():
    env = DrivingEnv([scene(straight(first=20), straight(x=-4))], start_jitter_ticks=30)
    leads = set()
    for seed in range(100):
        env.reset(seed=seed, options={"ego": 0})
        assert present(env)["x"][0] == 0
        leads.add(round(present(env)["x"][1], 3))
        env.step([0])
        assert present(env)["track_id"].tolist() == [1, 2]
    assert min(leads) == -4 < 19 < max(leads) <= 21
    assert min(map(abs, leads)) >= 4


def test_any_vehicles_can_be_agents_each_along_its_path_or_steering():
    """The first is replayed and soon leaves, which moves the others to other slots."""
    tracks = straight(y=-9, frames=4), straight(), straight(y=9), straight(y=18), straight(y=27)
    simulator = Simulator([scene(*tracks)], 1, 5, traffic="replay", max_ticks=10)
    status, steers = [REPLAYED, WAITING, WAITING, ABSENT, WAITING], [0, 0, 1, 0, 1]
    simulator.begin(FIRST, FIRST, FIRST, status=status, due=[0, 0, 0, 0, 6], steers=steers)
    agents = np.array([1, 2])
    for _ in range(10):
        simulator.command(agents, np.array([[1.0, 0.1], [0.0, 0.1]]))
        simulator.advance(FIRST)
    along, steering, late = simulator.snapshot(np.array([1, 2, 4])).ego
    assert (along["x"], along["y"], along["speed"]) == pytest.approx((5.5, 0, 6))
    on_the_circle = 10 * math.sin(0.5), 9 + 10 * (1 - math.cos(0.5))
    assert (steering["x"], steering["y"]) == pytest.approx(on_the_circle)
    assert (late["x"], late["y"], simulator.counts[0]) == pytest.approx((2, 27, 3))
    assert simulator.agents["status"].tolist() == [REPLAYED, TIMEOUT, TIMEOUT, ABSENT, DRIVING]


def features(obs, observer):
    own, items = observer.space.split(obs)
    named = [
        dict(zip(observer.space.item_features, item, strict=True)) for item in items if item[0]
    ]
    return dict(zip(observer.space.features, own, strict=True)), named


def test_an_observation_by_hand():
    north, observer = math.pi / 2, Observer(neighbours=3)
    tracks = (
        straight(heading=north),
        straight(x=-20, y=16, speed=3.5),  # crosses from the left
        straight(y=12, heading=north, speed=2),  # leads
        straight(x=60),  # out of sight
    )
    own, (leader, crossing) = features(started(*tracks, observer=observer)[1], observer)
    assert (own["speed"], own["remaining"], own["turn_10m"]) == pytest.approx((5, 30, 0))
    assert (own["leader_gap"], own["leader_closing_speed"]) == (10.25, 3)
    assert (leader["forward"], leader["left"], leader["other_meets_m"]) == pytest.approx(
        (12, 0, 0), abs=1e-6
    )
    assert (crossing["forward"], crossing["left"], crossing["sin"]) == pytest.approx((16, 20, -1))
    assert (crossing["ego_meets_m"], crossing["other_meets_m"], crossing["other_meets_s"]) == (
        14,
        20,
        5,
    )


def test_sectors_hold_their_nearest_vehicle():
    observer, others = Observer("sectors"), [(30, 0), (10, 1), (0, 8), (0, -60)]
    obs = started(straight(), *(straight(x, y) for x, y in others), observer=observer)[1]
    assert observer.space.split(obs)[1][:, :3].tolist() == [[1, 10, 1], [1, 0, 8], *[[0, 0, 0]] * 3]


@pytest.mark.parametrize("form", ["neighbours", "sectors"])
def test_the_order_of_vehicles_changes_no_observation(form):
    rng = np.random.default_rng(0)
    others = [straight(*rng.uniform(-30, 30, 3), rng.uniform(1, 9)) for _ in range(12)]
    ordered, backward = (
        started(straight(), *o, observer=Observer(form))[1] for o in (others, others[::-1])
    )
    np.testing.assert_array_equal(ordered, backward)


def test_an_observation_knows_no_future_speed_and_no_later_vehicle():
    steady, braking = straight(x=15), straight(x=15, speed=np.linspace(5, 3, 150), frames=150)
    later = straight(x=8, first=1)
    np.testing.assert_array_equal(
        started(straight(), steady)[1], started(straight(), braking, later)[1]
    )


@pytest.mark.parametrize("action", [[np.nan], [1, 2]])
def test_a_bad_action_is_refused(action):
    with pytest.raises(InputError, match=r"expected .*acceleration"):
        started(straight())[0].step(action)
