"""What demonstrations accept, what they warn of and what they refuse."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations, imitation_format
from hrl.errors import InputError
from hrl.spaces import OneHot
from hrl.transitions import Trajectory
from hrl.trees import Repeated

pytestmark = pytest.mark.filterwarnings("error:.*demonstrations")

ANY = Box(-np.inf, np.inf, ())
NESTED = Dict({"a": Discrete(2), "b": Repeated(Discrete(2, start=1), 2), "c": Box(-1, 1, ())})


def as_actions(space, *episodes):
    shown = [Trajectory(np.zeros(len(acts) + 1), acts, True) for acts in episodes]
    return Demonstrations(shown, ANY, space, clip_actions=False)


def as_observations(space, *episodes):
    shown = [Trajectory(obs, np.zeros(len(obs) - 1), True) for obs in episodes]
    return Demonstrations(shown, space, ANY)


@pytest.mark.parametrize("role", [as_actions, as_observations])
@pytest.mark.parametrize(
    ("space", "good", "bad"),
    [
        (Discrete(2, start=1), 1, 0),
        (Discrete(2), 1.0, 0.5),
        (MultiDiscrete([3, 2]), [2, 1], [1, 2]),
        (MultiDiscrete([3, 2]), [2.0, 1.0], [0.9, 0.9]),
        (MultiDiscrete([2], start=[5]), [6], [1]),
        (MultiBinary(2), [True, False], [0, 2]),
        (MultiBinary(2), [0, 1], [0, 256]),
        (Box(0, 9, (1,), np.int32), [9], [10]),
        (Box(0, 255, (1,), np.uint8), [255.0], [0.6]),
        (Box(0, 255, (1,), np.uint8), [255], [-1]),
        (Box(0, 2**63 - 1, (), np.int64), 1.0, 2.0**63),
        (Box(0, 1, (), np.bool_), 1, 2),
        (OneHot(2), [0, 1], [0.5, 0.5]),
        (OneHot(2), [0, 1], [0, 0]),
        (ANY, 0.1, 1e39),
        (ANY, 0.1, np.nan),
        (ANY, 2**24, 2**24 + 1),
        (Box(0, 1, (1,)), np.uint8([1]), np.uint8([255])),
        (Box(0, 1, (2, 3, 3), np.uint8), np.ones((2, 3, 3), "u1"), np.full((2, 3, 3), 2, "u1")),
        (NESTED, [1, 1, 2, 0, 0.5], [0.5, 1, 2, 0, 0.5]),
        (NESTED, [1, 1, 2, 0, 0.5], [1, 3, 2, 2, 0.5]),
        (NESTED, [1, 1, 2, 0, 0.5], [1, 2, 2, 0, 0.5]),
        (Tuple([Discrete(2), ANY]), [1, 0.5], [2, 0.5]),
        (NESTED, {"a": 1, "b": [2], "c": 0.5}, {"a": 2, "b": [2], "c": 0.5}),
    ],
)
def test_a_misfit_is_refused_with_its_trajectory_and_tick(role, space, good, bad):
    assert len(role(space, np.array([good] * 3))) == 1
    with pytest.raises(InputError, match="trajectory 1: tick 2"):
        role(space, np.array([good] * 3), np.array([good, good, bad]))


@given(
    st.sampled_from([np.uint8, np.int8, np.int32, np.int64]),
    st.one_of(st.integers(-300, 300), st.integers(-(2**63), 2**63 - 1), st.floats()),
)
def test_a_whole_number_is_kept_exactly_or_refused(dtype, value):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    space = Box(low, high, (), dtype)
    if low <= value <= high and value == int(value):
        assert as_actions(space, [value]).transitions.acts.tolist() == [value]
    else:
        with pytest.raises(InputError, match="tick 0"):
            as_actions(space, [value])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"acts": ["0", "1"]}, "actions to be numbers"),
        ({"acts": [None, 1]}, "actions to be numbers"),
        ({"acts": [1j, 1]}, "actions to be numbers"),
        ({"acts": 1}, "one number for all ticks"),
        ({"obs": [[0], [0, 1], [0]]}, "ragged"),
        ({"obs": [0, 0]}, "one observation more"),
        ({"rewards": [0, np.inf]}, "tick 1: expected rewards .* not finite"),
        ({"terminal": "False"}, "True or False"),
        ({"terminal": np.array([False, True])}, "True or False"),
    ],
)
def test_what_is_no_trajectory_of_numbers_is_refused(changes, message):
    one = SimpleNamespace(**{"obs": [0, 0, 0], "acts": [0, 1], "terminal": True} | changes)
    with pytest.raises(InputError, match=f"trajectory 0: .*{message}"):
        Demonstrations([one], ANY, Discrete(2))


@pytest.mark.parametrize("role", [as_actions, as_observations])
def test_floats_beyond_their_bounds_can_be_kept_with_one_warning(role, tmp_path):
    with pytest.warns(UserWarning, match="trajectory 1, tick 1: .* got 255") as caught:
        shown = role(Box(0, 0.1, ()), [0, 0.1], [0, 255.0], [-5.0, 0])
    assert len(caught) == 1
    shown.save(tmp_path)
    with pytest.warns(UserWarning, match="beyond their space's bounds"):
        loaded = Demonstrations.load(tmp_path, shown.observation_space, shown.action_space)
    assert [0, 255] in (loaded.trajectories[1].acts.tolist(), loaded.trajectories[1].obs.tolist())


def test_nested_actions_are_kept_and_stored_as_rows(tmp_path):
    as_actions(NESTED, [{"a": 1, "b": [2], "c": 0.5}]).save(tmp_path)
    loaded = Demonstrations.load(tmp_path, ANY, NESTED)
    loaded.check_spaces(ANY, NESTED)
    assert loaded.transitions.acts.tolist() == [[1, 1, 2, 0, 0.5]]


def foreign(ticks, last_info=None):
    """As the `imitation` library records an episode, however it ended."""
    infos = None if last_info is None else [*[type(last_info)()] * (ticks - 1), last_info]
    return SimpleNamespace(obs=[0.0] * (ticks + 1), acts=[0.0] * ticks, terminal=True, infos=infos)


def numpy_bool(byte):
    return {"py/reduce": [{"py/function": "numpy.scalar"}, {"py/tuple": [{}, {"py/b64": byte}]}]}


@pytest.mark.parametrize(
    ("flag", "terminal"),
    [
        (True, False),
        (False, True),
        (numpy_bool("AQ=="), False),
        (numpy_bool("AA=="), True),
        ({"py/object": "numpy.bool", "value": True}, False),
        ({"py/id": 1}, True),
    ],
)
def test_a_foreign_folders_infos_tell_time_limits_and_are_never_run(flag, terminal, tmp_path):
    trap = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": [str(tmp_path / "ran")]}]}
    info = json.dumps({"trap": trap, "TimeLimit.truncated": flag})
    table = pa.Table.from_pylist([vars(foreign(2, info))] * 2)
    with pa.ipc.new_stream(tmp_path / "data.arrow", table.schema) as stream:
        stream.write_table(table)
    (tmp_path / "state.json").write_text('{"_data_files": [{"filename": "data.arrow"}]}')
    loaded = Demonstrations.load(tmp_path, ANY, ANY)
    assert loaded.transitions.dones.tolist() == [False, terminal] * 2
    assert not (tmp_path / "ran").exists()


def test_without_infos_ends_at_the_longest_length_need_the_time_limit():
    cut_off = foreign(4, {"TimeLimit.truncated": np.True_})
    assert Demonstrations([foreign(2), foreign(2), cut_off], ANY, ANY).transitions.dones.sum() == 2
    shown = [foreign(3), foreign(2), foreign(3, {})]
    for limit in None, 50:
        with pytest.raises(InputError, match=r"2 of 3 .*time_limit=3"):
            Demonstrations(shown, ANY, ANY, time_limit=limit)
    for limit, expected in (3, [False, True, False]), (math.inf, [True] * 3):
        read = Demonstrations(shown, ANY, ANY, time_limit=limit)
        assert [one.terminal for one in read.trajectories] == expected
    ties = Demonstrations([*shown, foreign(1)], ANY, ANY, time_limit=50)
    assert ties.transitions.dones.sum() == 4


def test_actions_beyond_their_bounds_are_clipped_by_default():
    with pytest.warns(UserWarning, match="which are clipped"):
        shown = Demonstrations([Trajectory(np.zeros(3), [0.5, 9], True)], ANY, Box(-1, 1, ()))
    assert shown.transitions.acts.tolist() == [0.5, 1]


def test_whole_numbers_that_release_1_stored_beyond_a_box_still_load(tmp_path):
    spaces = Box(0, 3, (1,), np.int64), Discrete(2)
    shown = [Trajectory(np.array([[3], [4]]), np.array([0]), True)]
    with pytest.raises(InputError, match="got 4"):
        Demonstrations(shown, *spaces)
    imitation_format.write(tmp_path, shown, *spaces)
    with pytest.warns(UserWarning, match="beyond their space's bounds"):
        assert Demonstrations.load(tmp_path, *spaces).transitions.next_obs.tolist() == [[4]]
