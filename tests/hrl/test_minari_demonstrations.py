"""Minari data sets, and the summary of stored demonstrations."""

import json

import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from minari.data_collector import EpisodeBuffer

from hrl.demonstrations import Demonstrations
from hrl.demonstrations.summary import summarize_stored
from hrl.errors import InputError
from hrl.transitions import Trajectory
from hrl.trees import Repeated

PLACE, ACTION = Box(-9, 9, (2,)), Discrete(3)


@pytest.fixture(params=["hdf5", "arrow"])
def theirs(request, tmp_path, monkeypatch):
    """Two episodes that Minari has written: one terminates after 2 ticks, one is cut off at 3."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        EpisodeBuffer(
            observations={"place": np.full((ticks + 1, 2), ticks, np.float32)},
            actions=np.arange(ticks),
            rewards=[1.5] * ticks,
            terminations=[False] * (ticks - 1) + [ticks == 2],
            truncations=[False] * (ticks - 1) + [ticks == 3],
        )
        for ticks in (2, 3)
    ]
    spaces = {"observation_space": Dict(place=PLACE), "action_space": ACTION}
    with pytest.warns(UserWarning, match="."):  # of each piece of metadata that is left out
        minari.create_dataset_from_buffers("two-v0", episodes, data_format=request.param, **spaces)
    return tmp_path / "two-v0"


def test_what_minari_has_written_is_read_and_summarised(theirs):
    first, second = Demonstrations.load(theirs, Dict(place=PLACE), ACTION).trajectories
    assert (first.terminal, second.terminal, second.acts.tolist()) == (True, False, [0, 1, 2])
    assert first.obs.tolist() == [[2, 2]] * 3
    facts = summarize_stored(theirs)
    assert [facts[key] for key in ("ticks", "terminated", "return_mean")] == [5, 1, 3.75]
    assert facts["observations.place"] == "float32 (2,), from 2 to 3"


def test_a_data_set_cannot_have_an_env_made(theirs):
    file = theirs / "data/metadata.json"
    file.write_text(
        json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "action_space"})
    )
    with pytest.raises(InputError, match="does not store its spaces"):
        Demonstrations.load(theirs, Dict(place=PLACE), ACTION)
    file.write_text("{")
    with pytest.raises(InputError, match="minari cannot read"):
        summarize_stored(theirs)


@pytest.mark.parametrize("space", [Box(0, 255, (40, 40, 3), np.uint8), Dict(a=PLACE, b=ACTION)])
def test_a_round_trip_loses_nothing(tmp_path, space):
    space.seed(0)
    obs = [space.sample() for _ in range(4)]
    episodes = [
        Trajectory(np.array(obs), np.array([2, 0, 1]), ends, None) for ends in (True, False)
    ]
    (ours := Demonstrations(episodes, space, ACTION)).save_minari(tmp_path / "my demos")
    again = Demonstrations.load(tmp_path / "my demos", space, ACTION)
    for one, other in zip(ours.trajectories, again.trajectories, strict=True):
        np.testing.assert_array_equal(np.asarray(one.obs), np.asarray(other.obs))
        assert (other.acts.tolist(), other.terminal, other.rewards) == (
            [2, 0, 1],
            one.terminal,
            None,
        )
    assert minari.MinariDataset(tmp_path / "my demos/data").spec.dataset_id == "my_demos-v0"


def test_lists_are_refused_before_anything_is_written(tmp_path):
    episode = Trajectory(np.array([[0, 0], [1, 2]]), np.array([0]), True, None)
    with pytest.raises(InputError, match="cannot hold"):
        Demonstrations([episode], Repeated(ACTION, 1), ACTION).save_minari(tmp_path / "lists")
    assert not (tmp_path / "lists").exists()


def walk(ticks=2):
    episode = Trajectory(np.zeros((ticks + 1, 2)), np.zeros(ticks), True)
    return Demonstrations([episode] * 3, PLACE, ACTION)


def test_a_relative_folder_and_a_namespace_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "root")
    walk().save_minari("root/mazes/small/expert-v1")
    assert list(minari.list_local_datasets()) == ["mazes/small/expert-v1"]
    walk().save_minari("elsewhere", "mazes/expert")
    assert minari.MinariDataset("elsewhere/data").spec.dataset_id == "mazes/expert-v0"
    with pytest.raises(InputError, match="takes no id"):
        walk().save_minari("odd", "/expert")


@pytest.mark.parametrize("room", [100, 3000, 40_000])
@pytest.mark.parametrize("save", [Demonstrations.save, Demonstrations.save_minari])
def test_a_full_disk_raises_and_leaves_the_folder_empty(tmp_path, monkeypatch, save, room):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut those files short
    resource, shown = pytest.importorskip("resource"), walk(2000)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            save(shown, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not any(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the metadata that is left out
def test_jpeg_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    space = Dict(image=Box(0, 255, (32, 32, 3), np.uint8))
    frames = {"image": np.zeros((2, 32, 32, 3), np.uint8)}
    flags = {"terminations": [True], "truncations": [False]}
    episode = EpisodeBuffer(observations=frames, actions=[0], rewards=[1.0], **flags)
    spaces = {"observation_space": space, "action_space": ACTION}
    minari.create_dataset_from_buffers("lossy-v0", [episode], **spaces)
    with pytest.raises(InputError, match="stored as JPEG"):
        Demonstrations.load(tmp_path / "lossy-v0", space, ACTION)
    assert "JPEG" in summarize_stored(tmp_path / "lossy-v0")["problem"]
    assert len(Demonstrations.load(tmp_path / "lossy-v0", space, ACTION, strict=False)) == 1
