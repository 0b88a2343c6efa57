"""The steering env: its dynamics, its outcomes, what it may know, its expert and its metrics."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import Observer, SteeringBatch, evaluate_steering, recorded_actions
from hrl.driving.envs.journeys import steered_egos
from hrl.driving.kinematics.bicycle import along_arc, inverse
from hrl.driving.recordings import read_map, read_tracks, synthetic_highway
from hrl.errors import InputError
from planners import LanePlanner
from tests.maps import BEND, ROW, TWO_LANES, left_turn, line, named, on, road_of, started, through
from tests.toys import straight


def holding(accel, curvature):
    return lambda seen: np.tile([accel, curvature], (len(seen.rows), 1))


@given(st.floats(-3, 3), st.floats(0.01, 0.3), st.sampled_from([-1, 1]), st.floats(0, 5))
def test_a_curvature_leads_round_a_circle(heading, curvature, side, metres):
    facing, turn = np.exp(1j * heading), np.exp(1j * side * curvature * metres)
    centre = 1 + 2j + side * 1j * facing / curvature
    x, y, cos, sin = along_arc((1.0, 2.0, facing.real, facing.imag), side * curvature, metres)
    assert complex(x, y) == pytest.approx(centre + (1 + 2j - centre) * turn)
    assert complex(cos, sin) == pytest.approx(facing * turn)


@given(st.floats(1.5, 30), st.floats(-10, 10), st.floats(-0.3, 0.3))
def test_the_inverse_gives_back_the_action_of_a_step(speed, accel, curvature):
    env = started(on(TWO_LANES, straight(5, speed=speed)))
    states = [env.snapshot(ROW).ego[0], None]
    env.step(ROW, np.array([[accel, curvature]]))
    states[1] = env.snapshot(ROW).ego[0]
    given = [part for s in states for part in (s[["x", "y", "cos", "sin"]].item(), s["speed"])]
    assert inverse(*given) == pytest.approx((accel, curvature), abs=1e-9)


def test_the_recorded_actions_of_a_bend_are_its_curvature():
    actions = recorded_actions(on(BEND, through(left_turn(30, 15))), 0)
    assert actions[3:-3].mean(axis=0) == pytest.approx([0, 1 / 15], abs=1e-3)


def test_actions_are_clipped_and_the_ego_does_not_reverse():
    env = started(on(TWO_LANES, straight(5, speed=2)))
    for _ in range(4):
        env.step(ROW, np.array([[-99.0, 5.0]]))
    ego = env.snapshot(ROW).ego[0]
    assert (ego["speed"], np.arcsin(ego["sin"])) == pytest.approx((0, 0.2 * 0.3))


@pytest.mark.parametrize(
    ("action", "other_x", "outcome", "ticks"),
    [
        ((0, 0), 300, "arrived", 96),  # the goal is 49.7 m ahead
        ((0, 0), 30.2, "collision", 43),
        ((0, -0.05), 300, "offroad", 21),  # 20·(1 − cos(s / 20)) > 2.5 from s = 10.1 m on
        ((-5, 0), 300, "timeout", 1000),
    ],
)
def test_each_outcome_comes_at_its_tick(action, other_x, outcome, ticks):
    human = straight(5)
    human["x"][-1] += 0.2
    recording = on(TWO_LANES, human, straight(other_x, speed=0))
    test = evaluate_steering([recording], holding(*action), collision_reward=-7)
    assert (test.rows[0]["outcome"], test.rows[0]["ticks"]) == (outcome, ticks)
    assert test.metrics[f"{outcome.replace('arrived', 'arrival')}_rate"] == 1
    reward = {"arrived": 1, "timeout": 0}.get(outcome, -7)
    assert test.episodes[0].decisions.tick_rewards.sum() == reward


@pytest.mark.parametrize(("speed", "reward"), [(0.0, -3), (0.5, -2.25), (2.0, 0), (5.0, 0)])
def test_standing_has_its_reward_up_to_a_walking_pace(speed, reward):
    human = through(5, 390)
    human["speed"][0] = speed
    env = started(on(TWO_LANES, human), standing_reward=-3)
    assert env.step(ROW, np.zeros((1, 2))).rewards == pytest.approx([reward])


def test_those_are_left_out_whom_the_protocol_names():
    tracks = [
        through(5, 60),
        through(100, 130, 160 + 4j),  # across a solid line
        through(200, 210 - 2.6j, 230),
        through(240, 250 - 2.4j, 270),
        through(300, 304.9),
        through(390, 340),  # the wrong way
    ]
    recording = on(road_of(line(0, 400), line(4j, 400 + 4j), may_change=False), *tracks)
    test = evaluate_steering([recording], "expert")
    assert ([row["track_id"] for row in test.rows], test.metrics["egos_left_out"]) == ([1, 4], 4)
    assert len(steered_egos([replace(recording, road_map=TWO_LANES)])) == 3


def test_the_others_react_to_the_ego_where_it_is():
    """The ego leaves its human's lane, and stops in that of a car that comes from behind."""

    def swerve(seen):
        ego = seen.snapshot.ego
        return np.column_stack(
            [np.where(ego["y"] > 3.8, -2, 0), 0.04 * (4 - ego["y"]) - 0.4 * ego["sin"]]
        )

    recording = on(TWO_LANES, straight(80, frames=300), straight(5, 4, speed=6, frames=300))
    for traffic, speeds in ("replay", (5.9, 6.1)), ("reactive", (0, 2)):
        env = started(recording, traffic=traffic)
        for _ in range(400):
            seen = type("Seen", (), {"snapshot": env.snapshot(ROW)})
            if env.step(ROW, swerve(seen)).terminated[0]:
                break
        assert speeds[0] <= env.snapshot(ROW).vehicles["speed"][0, 1] <= speeds[1]


def test_no_recorded_future_reaches_the_observation_the_mask_or_the_snapshot():
    def drive(human, leader, late):
        env, planner, seen = started(on(TWO_LANES, human, leader, late)), LanePlanner(), []
        obs = env.first_obs
        for _ in range(10):
            snapshot = env.snapshot(ROW)
            arrays = snapshot.vehicles[0, :2], snapshot.forecasts[0, :2], snapshot.waypoints
            seen.append([obs, planner.feasible(snapshot), snapshot.routes, *arrays])
            seen[-1] = [np.array(part).tolist() for part in seen[-1][:2] + seen[-1][4:]] + [
                repr(part.tolist()) for part in seen[-1][2:4]
            ]
            obs = env.step(ROW, np.array([[0.5, 0.002]])).obs[0]
        return seen

    def ending_at(goal, track):
        track["x"][-1], track["y"][-1] = goal, 0
        return track

    plain = [ending_at(90, through(5, 90)), straight(12, speed=3), straight(40, 4, first=50)]
    detour = ending_at(90, through(5, 6, 30 + 4j, 60 + 4j, 80, 90))
    detour["speed"][1:], detour["heading"][1:] = 2.0, 0.3
    turning_off = through(12, 18, 40 + 4j, 200 + 4j, speed=3.0)
    changed = [detour, turning_off, straight(30, first=15)]
    expected = drive(*plain)
    assert np.any(expected[0][1])
    assert not np.all(np.array(expected[0][1])[0, 26:36])  # the leader masks some of `keep`
    for index, track in enumerate(changed):
        assert drive(*plain[:index], track, *plain[index + 1 :]) == expected
    assert drive(ending_at(25, through(5, 25)), *plain[1:]) != expected


def test_an_observation_is_the_same_wherever_the_map_lies():
    recording = on(BEND, through(20 + 0.5j, left_turn(30, 15), 45 + 40j), straight(33, 0.4, 0.2))
    turn, shift, points = np.exp(2j), 500_000 + 5_000_000j, BEND.points @ (1, 1j)
    places, points = (recording.x + 1j * recording.y) * turn + shift, points * turn + shift
    moved = replace(recording, x=places.real, y=places.imag, heading=recording.heading + 2)
    moved = replace(moved, road_map=replace(BEND, points=np.c_[points.real, points.imag]))
    assert started(moved).first_obs == pytest.approx(started(recording).first_obs, abs=0.03)


def test_an_observation_holds_the_lane_the_rules_the_route_and_the_gaps():
    rules = {n: {"must_stop": True, "speed_limit_mps": 9.0} for n in (0, 1)}
    road = road_of(
        line(0, 40), line(4j, 40 + 4j), line(40, 200), line(40 + 4j, 200 + 4j), rules=rules
    )
    others = straight(35, speed=3), straight(10, 4, speed=7)
    env = started(on(road, through(20 + 0.5j, 60 + 0.5j, 150 + 4j), *others))
    expected = {
        **{"speed": 5, "lane_offset": 0.5, "lane_left": 1.5, "lane_right": 2.5, "edge_left": 5.5},
        **{"rule_speed_limit": 9, "rule_line": 20, "rule_stop": 1, "route_changes": 1},
        **{"rule_change_left": 1, "rule_change_right": 0, "leader_gap": 11},
        **{"leader_closing_speed": 2, "left_follower_gap": 6, "left_follower_closing_speed": 2},
    }
    seen = named(env, env.first_obs)
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_a_batch_on_two_maps_is_its_single_envs():
    recordings = [synthetic_highway(seconds=10), on(BEND, through(5, left_turn(30, 15), 45 + 40j))]
    batch, rows = SteeringBatch(recordings, 2), np.arange(2)
    singles = [gym.make("hrl/Steering-v0", recordings=[one]) for one in recordings]
    obs = batch.reset(rows, [0, 0], [{"ego": 0}, {"ego": batch.num_egos - 1}])[0]
    assert obs == pytest.approx(np.array([env.reset(options={"ego": 0})[0] for env in singles]))
    for _ in range(70):
        actions = batch.expert_actions(rows).astype(np.float32)
        alone = [env.step(action)[0] for env, action in zip(singles, actions, strict=True)]
        assert batch.step(rows, actions).obs == pytest.approx(np.array(alone), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*recommend")
def test_it_is_a_gymnasium_env():
    check_env(gym.make("hrl/Steering-v0", recordings=[synthetic_highway(seconds=10)]).unwrapped)


def test_bad_input_gets_a_message():
    for road, settings, message in [
        (None, {}, "steering needs a Lanelet2 map"),
        (road_of(line(50j, 100 + 50j)), {}, "does not lie under the tracks.* only 0%"),
        (road_of(line(100, 0)), {}, "no vehicle .* 1 have no legal route"),
        (TWO_LANES, {"observer": Observer()}, "form lanes, got neighbours"),
    ]:
        with pytest.raises(InputError, match=message):
            SteeringBatch([on(road, straight(5))], **settings)
    env = gym.make("hrl/Steering-v0", recordings=[on(TWO_LANES, straight(5))]).unwrapped
    env.reset()
    for action, message in ([1.0], "an acceleration and a curvature"), ([0, np.nan], "finite"):
        with pytest.raises(InputError, match=message):
            env.step(np.array(action))
    with pytest.raises(InputError, match="are for experiment=steering"):
        gym.make("hrl/Driving-v0", observer=Observer("lanes")).reset()


def test_the_expert_tracks_real_humans(data, ft):
    road_map = read_map(data / "interaction/maps/DR_USA_Roundabout_FT.osm")
    recording = read_tracks(ft / "vehicle_tracks_000.csv", road_map)
    test, errors = evaluate_steering([recording], "expert"), []
    for episode, (_, track) in zip(test.episodes, steered_egos([recording]), strict=True):
        ours, rows = episode.info["drive"], recording.rows(track)
        pairs = zip(ours.x + 1j * ours.y, recording.x[rows] + 1j * recording.y[rows], strict=False)
        errors.append(np.mean([abs(a - b) for a, b in pairs]))
    assert np.mean(errors) < 0.2
    assert test.metrics["arrival_rate"] >= 0.99


def test_the_metrics_of_a_known_drive():
    """The human keeps 1 m left and changes lanes late. The ego brakes, and stops after 2.5 s."""
    recording = on(TWO_LANES, through(5 + 1j, 50 + 1j, 80 + 4j, 99 + 4j))
    metrics = evaluate_steering([recording], holding(-2, 0), max_ticks=40).metrics
    seconds = np.arange(1, 51) / 10
    behind = 5 * seconds - np.where(seconds < 2.5, 5 * seconds - seconds**2, 6.25)
    assert metrics["ade_5s_m"] == pytest.approx(behind.mean())
    assert (metrics["lane_changes"], metrics["human_lane_changes"]) == (0, 1)
    assert metrics["nearest_distance_jsd"] == 0
    share = (45 + 1.25) / 94.15  # of the human's way that is in the ego's one bin, around +1 m
    expected = (np.log(2 / (1 + share)) + share * np.log(2 * share / (1 + share))) / 2
    assert metrics["lane_offset_jsd"] == pytest.approx(
        expected + (1 - share) * np.log(2) / 2, abs=0.01
    )


@pytest.mark.parametrize("crossing_x", [90, 99.5, 100, 100.4, 110])
def test_a_lane_change_counts_also_where_two_lanelets_join(crossing_x):
    road = road_of(*(line(x + y, x + 100 + y) for x in (0, 100) for y in (0, 4j)))
    human = through(5, crossing_x - 20, crossing_x + 20 + 4j, 190 + 4j, speed=10.0)
    assert evaluate_steering([on(road, human)], "expert").metrics["human_lane_changes"] == 1


def test_the_synthetic_drivers_overtake_and_merge_without_touching():
    recording = synthetic_highway(seed=3, seconds=100)
    test = evaluate_steering([recording], "expert", traffic="replay")
    assert (test.metrics["success_rate"], test.metrics["egos_left_out"]) == (1, 0)
    first, last = (recording.y[recording.offsets[n:][: len(recording)] - n] for n in (0, 1))
    assert (first < -59).sum() >= 5  # on the slip road
    assert last.max() < 58
    leaving = recording.first_frame + np.diff(recording.offsets)
    assert (np.diff(leaving[np.argsort(recording.first_frame)]) < 0).sum() >= 10
    assert test.metrics["human_lane_changes"] > 0.5
