"""What the driving envs take and give: paths, reset options, own features, egos and infos."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.driving import DrivingBatch, Observer, SharedDriving, evaluate_driving, evaluate_shared
from hrl.driving.recordings import Recording, synthetic_highway, synthetic_roundabout
from hrl.errors import InputError
from planners import Cruise
from tests.hrl.driving.test_recordings import MAP
from tests.toys import scene, straight, table_of

ENVS = {"hrl/Driving-v0": synthetic_roundabout, "hrl/Steering-v0": synthetic_highway}


def test_a_parked_car_is_traffic_and_no_ego():
    recording = scene(straight(x=20, speed=0, frames=200), straight(frames=100))
    for test in evaluate_driving([recording], Cruise()), evaluate_shared([recording], Cruise()):
        (row,) = test.rows
        assert (row["track_id"], row["outcome"], row["other_track_id"]) == (2, "collision", 1)
    with pytest.raises(InputError, match="no vehicle that moves"):
        DrivingBatch([scene(straight(speed=0))])


@given(st.integers(0, 2**31), st.integers(1, 900), st.booleans())
def test_a_trackers_noise_does_not_make_a_parked_car_an_ego(seed, frames, knows_speed):
    noise = np.random.default_rng(seed).uniform(-1, 1, (2, frames)) * (1.5 if knows_speed else 0.15)
    rows = {"track_id": np.repeat([1, 2], [frames, 90]), "frame": np.r_[:frames, :90]}
    rows |= {"x": np.r_[noise[0], np.arange(90) / 100], "y": np.r_[noise[1], np.full(90, 9)]}
    rows |= {"speed": np.repeat([0 if knows_speed else 1, 0.1], [frames, 90])}
    rows |= dict.fromkeys(("heading", "length", "width"), np.ones(frames + 90))
    recording = Recording.from_rows(0, rows)
    assert (recording.vehicles.tolist(), recording.egos.tolist()) == ([0, 1], [1])


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_env_takes_a_collision_and_an_arrival_in_one_step(mode):
    parked = straight(x=4.7, speed=0)
    crash, arrival = scene(straight(speed=9), parked), scene(straight(speed=9, frames=2))
    makers = [
        lambda one=one: gym.make("hrl/Driving-v0", recordings=one) for one in (crash, arrival)
    ]
    envs = {"sync": gym.vector.SyncVectorEnv, "async": gym.vector.AsyncVectorEnv}[mode](makers)
    envs.reset(seed=0)
    _, rewards, _, _, infos = envs.step(np.full((2, 1), 2.0, np.float32))
    envs.close()
    assert rewards.tolist() == [-1, 1]
    if "final_info" in infos:  # before Gymnasium 1.0
        assert [one.get("other_track_id") for one in infos["final_info"]] == [2, None]
    else:
        assert (infos["other_track_id"][0], infos["_other_track_id"].tolist()) == (2, [True, False])


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.parametrize("options", [{"eg0": 1}, {"ego": 1, "seed": 2}, {"ego": 0.5}, [1], 1])
def test_an_unknown_reset_option_is_refused(name, options):
    env = gym.make(name, recordings=ENVS[name](0, 10)).unwrapped
    with pytest.raises(InputError, match="reset option"):
        env.reset(options=options)


def test_recordings_may_be_files_and_folders(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "site.osm").write_text(MAP.format("x", "y", 100))
    files = [site / f"day{number}.csv" for number in (3, 12)]
    for file, cars in zip(files, (1, 2), strict=True):
        table_of(
            scene(*(straight(x=95, y=40 + 9 * car, heading=np.pi) for car in range(cars)))
        ).to_csv(file)
    for paths in site, str(site), files, [str(files[0]), scene(straight(), straight(y=9))]:
        assert DrivingBatch(paths).num_egos == 3
    env = gym.make("hrl/Driving-v0", recordings=str(site))
    assert [env.reset(options={"ego": n})[1]["recording"] for n in range(3)] == [3, 12, 12]
    assert gym.make("hrl/Steering-v0", recordings=files[1]).reset()[1]["location"] == "site"
    assert len(evaluate_shared(site, Cruise()).rows) == 3
    assert SharedDriving(files[0]).admit() is not None
    for wrong, message in (tmp_path / "none", "no file or folder"), ([3], "got int"):
        with pytest.raises(InputError, match=message):
            DrivingBatch(wrong)


def test_a_map_that_was_only_found_is_left_out_if_it_lies_elsewhere(tmp_path):
    (tmp_path / f"{tmp_path.name}.osm").write_text(MAP.format("x", "y", 100))
    table_of(scene(straight(y=900))).to_csv(tmp_path / "day.csv")
    with pytest.warns(match="does not lie under"), pytest.raises(InputError, match="has none"):
        gym.make("hrl/Steering-v0", recordings=tmp_path)


def easting(snapshot):
    return np.full(len(snapshot), 512_000.0)


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.parametrize(("clips", "expected"), [(False, 512_000), (True, 1000)])
def test_a_feature_of_ones_own_is_observed_as_it_is(name, clips, expected):
    form = "lanes" if "Steering" in name else "neighbours"
    observer = Observer(form, features=[easting], clip_features=clips)
    env = gym.make(name, recordings=ENVS[name](0, 10), observer=observer)
    for obs in env.reset(seed=0)[0], env.step(np.zeros(env.action_space.shape, np.float32))[0]:
        assert obs[observer.space.features.index("easting")] == expected
        assert obs in env.observation_space


def test_a_feature_must_be_finite(roundabout):
    observer = Observer(features=[lambda snapshot: easting(snapshot) * np.inf])
    with pytest.raises(InputError, match="got inf; each must be finite"):
        gym.make("hrl/Driving-v0", recordings=roundabout, observer=observer).reset()
