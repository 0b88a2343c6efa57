import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.transitions import Trajectory
from planners import ActionRepeat

Box, Discrete = gym.spaces.Box, gym.spaces.Discrete
SPACES = st.one_of(
    st.builds(Discrete, st.integers(1, 5), start=st.integers(-2, 2)),
    st.builds(
        lambda shape, dtype: Box(0, 9, tuple(shape), dtype),
        st.lists(st.integers(1, 3), max_size=3),
        st.sampled_from([np.float32, np.float64, np.uint8]),
    ),
    st.builds(gym.spaces.MultiBinary, st.integers(1, 3)),
)
OBS, ACTS = Box(-9, 9, (2,)), Discrete(3)


def shown(acts=(0, 0, 1, 1, 1), terminal=True):
    obs = np.arange(2 * len(acts) + 2).reshape(-1, 2) / 2
    return Demonstrations([Trajectory(obs, np.array(acts), terminal)], OBS, ACTS)


@given(SPACES, SPACES, st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans())
def test_saving_and_loading_is_the_identity(tmp_path_factory, observations, actions, ticks, paid):
    observations.seed(0)
    actions.seed(0)
    trajectories = [
        Trajectory(
            np.array([observations.sample() for _ in range(n + 1)]),
            np.array([actions.sample() for _ in range(n)]),
            n % 2 == 0,
            np.linspace(-1, 1, n) if paid else None,
        )
        for n in ticks
    ]
    folder = tmp_path_factory.mktemp("demos")
    Demonstrations(trajectories, observations, actions).save(folder)
    loaded = Demonstrations.load(folder, observations, actions).trajectories
    for before, after in zip(trajectories, loaded, strict=True):
        np.testing.assert_equal(vars(after), vars(before))
        assert after.obs.dtype == observations.dtype


@pytest.mark.parametrize(
    ("spaces", "message"),
    [
        ((Box(-9, 9, (3,)), ACTS), r"observation space .*\[3\].*got .*\[2\]"),
        ((Box(-1, 1, (2,)), ACTS), "observation space .*'-1'.*got .*'-9'"),
        ((OBS, Discrete(4)), "action space .*'4'.*got .*'3'"),
    ],
)
def test_other_spaces_are_refused(tmp_path, spaces, message):
    shown().save(tmp_path)
    with pytest.raises(InputError, match=message):
        Demonstrations.load(tmp_path, *spaces)


def test_without_stored_spaces_the_values_are_checked(tmp_path):
    shown((0, 2)).save(tmp_path)
    (tmp_path / "hrl.json").unlink()
    with pytest.raises(InputError, match=r"actions in Discrete\(2\), got 2"):
        Demonstrations.load(tmp_path, OBS, Discrete(2))
    with pytest.raises(InputError, match=r"shape \(3,\).*got \(2,\)"):
        Demonstrations.load(tmp_path, Box(0, 1, (3,)), ACTS)


def test_damage_a_newer_format_and_overwriting_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no state\.json"):
        Demonstrations.load(tmp_path, OBS, ACTS)
    shown().save(tmp_path)
    with pytest.raises(InputError, match="not an empty folder"):
        shown().save(tmp_path)
    (data,) = tmp_path.glob("*.arrow")
    data.write_bytes(data.read_bytes()[:-60])
    with pytest.raises(InputError, match="damaged"):
        Demonstrations.load(tmp_path, OBS, ACTS)
    (tmp_path / "hrl.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="got 99; upgrade"):
        Demonstrations.load(tmp_path, OBS, ACTS)


def test_each_tick_is_labelled_with_the_longest_option_that_fits():
    decisions = shown().decisions(ActionRepeat(ACTS, [1, 2]))
    assert decisions.option.tolist() == [3, 0, 4, 4, 4]
    assert decisions.duration.tolist() == [2, 1, 2, 2, 1]
    assert decisions.next_obs[:, 0].tolist() == [2, 2, 4, 5, 5]
    assert decisions.terminated.tolist() == [False, False, False, True, True]


def test_a_cut_off_trajectory_is_never_done():
    assert not shown(terminal=False).transitions.dones.any()
