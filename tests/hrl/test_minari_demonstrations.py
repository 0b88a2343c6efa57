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
