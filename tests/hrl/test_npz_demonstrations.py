"""Demonstrations from `.npz` files, and thinning them."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.transitions import Trajectory, Transitions

SPACES = gym.spaces.Box(-np.inf, np.inf, (2,)), gym.spaces.Box(-1, 1, (1,))
ENDINGS = st.lists(st.tuples(st.integers(2, 5), st.booleans()), min_size=1, max_size=4)

pytestmark = pytest.mark.filterwarnings("ignore:.*are terminal after exactly")


def episodes(endings):
    """Each observation is (episode, tick)."""
    return [
        Trajectory(
            np.float32([[number, tick] for tick in range(ticks + 1)]),
            np.linspace(-1, 1, ticks, dtype=np.float32)[:, None],
            terminal,
            np.arange(ticks) + 10.0 * number,
        )
        for number, (ticks, terminal) in enumerate(endings)
    ]


def as_d4rl(shown):
    obs, acts, next_obs, dones = Transitions.concatenate([one.transitions() for one in shown])
    is_last = np.concatenate([np.arange(len(one)) == len(one) - 1 for one in shown])
    return {
        "observations": obs,
        "actions": acts,
        "rewards": np.concatenate([one.rewards for one in shown]),
        "next_observations": next_obs,
        "terminals": dones,
        "timeouts": is_last & ~dones,
    }


def as_spreadsheet_columns(shown):
    columns = as_d4rl(shown)
    return {k: v.astype(np.float64).reshape(len(v), -1) for k, v in columns.items()}


def as_gymnasium_names_them(shown):
    columns = as_d4rl(shown)
    flags = {"terminations": columns.pop("terminals"), "truncations": columns.pop("timeouts")}
    return columns | flags | {"observations": columns["observations"] + np.full(2, 1e-50)}


def as_imitation_transitions(shown):
    columns = as_d4rl(shown)
    names = {"obs": "observations", "acts": "actions", "rews": "rewards", "dones": "terminals"}
    names |= {"next_obs": "next_observations"}
    return {theirs: columns[ours] for theirs, ours in names.items()}


def as_imitation_trajectories(shown):
    return {
        "obs": np.concatenate([one.obs for one in shown]),
        "acts": np.concatenate([one.acts for one in shown]),
        "rews": np.concatenate([one.rewards for one in shown]),
        "infos": np.array([{}] * sum(map(len, shown))),  # a pickle, which must stay unread
        "terminal": np.array([one.terminal for one in shown]),
        "indices": np.cumsum([len(one) for one in shown[:-1]]),
    }


def loaded(folder, columns):
    np.savez(folder / "demos.npz", **columns)
    return Demonstrations.load(folder / "demos.npz", *SPACES).trajectories


@pytest.mark.parametrize(
    "layout",
    [
        as_d4rl,
        as_spreadsheet_columns,
        as_gymnasium_names_them,
        as_imitation_transitions,
        as_imitation_trajectories,
    ],
)
@given(ENDINGS)
def test_every_layout_gives_the_episodes_back(tmp_path_factory, layout, endings):
    if layout is as_imitation_transitions:  # it flags no time limit, so the last must look whole
        endings = [*endings, (5, False)]
    shown = episodes(endings)
    read = loaded(tmp_path_factory.getbasetemp(), layout(shown))
    np.testing.assert_equal([vars(one) for one in read], [vars(one) for one in shown])


def test_without_next_observations_only_a_cut_off_episode_loses_its_last_tick(tmp_path):
    columns = as_d4rl(episodes([(3, True), (3, False)]))
    del columns["next_observations"]
    with pytest.warns(UserWarning, match="last observation is taken to equal the one before"):
        ticks = [(one.obs[:, 1].tolist(), one.terminal) for one in loaded(tmp_path, columns)]
    assert ticks == [([0, 1, 2, 2], True), ([0, 1, 2], False)]


def test_pieces_of_episodes_have_no_return(tmp_path):
    columns = as_d4rl(episodes([(3, False), (5, False)]))
    whole, piece = loaded(tmp_path, {name: column[:-1] for name, column in columns.items()})
    assert (whole.rewards.tolist(), piece.rewards) == ([0, 1, 2], None)
    shuffled = loaded(tmp_path, {name: column[::-1] for name, column in columns.items()})
    assert [(len(one), one.rewards) for one in shuffled] == [(1, None)] * 8


def test_without_timeouts_no_return_spans_two_episodes_or_a_piece_of_one(tmp_path):
    columns = as_d4rl(episodes([(4, False), (2, False)]))
    del columns["timeouts"]
    assert [one.rewards is None for one in loaded(tmp_path, columns)] == [False, True]
    del columns["next_observations"]
    with pytest.warns(UserWarning, match="run together"):
        assert [one.rewards for one in loaded(tmp_path, columns)] == [None]


def test_actions_beyond_the_space_are_clipped_with_a_warning(tmp_path):
    columns = as_d4rl(episodes([(3, False)])) | {"actions": np.float32([[0.5], [5], [-2]])}
    with pytest.warns(UserWarning, match="which are clipped. The first is in trajectory 0, tick 1"):
        (one,) = loaded(tmp_path, columns)
    assert one.acts[:, 0].tolist() == [0.5, 1, -1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": None}, r"expected observations and actions, or obs and acts, got \['obs"),
        ({"obs": np.zeros((3, 2))}, "both obs and observations"),
        ({"actions": np.zeros((2, 1))}, r"a row for each tick .* actions \(2, 1\)"),
        ({"actions": np.zeros((3, 2))}, r"actions to have shape \(1,\)"),
        ({"actions": np.array([{}] * 3)}, "arrays of numbers"),
        ({"actions": np.array(["a"] * 3)}, "actions to be numbers"),
        ({"indices": np.array([1.5])}, "indices to be rising numbers"),
        ({"rewards": np.zeros(2)}, "expected 3 rewards"),
        ({"terminals": np.array([0, 2, 0])}, "terminals to be 3 values of true or false"),
        (dict.fromkeys(["terminals", "timeouts", "next_observations"]), "where an episode ends"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, changes, message):
    columns = as_d4rl(episodes([(3, False)])) | changes
    with pytest.raises(InputError, match=f"demos.npz: .*{message}"):
        loaded(tmp_path, {name: one for name, one in columns.items() if one is not None})


def test_a_file_that_is_no_npz_is_refused(tmp_path):
    (tmp_path / "demos.npz").write_text("observations,actions")
    with pytest.raises(InputError, match=r"expected an \.npz file"):
        Demonstrations.load(tmp_path / "demos.npz", *SPACES)


def test_a_stride_keeps_whole_ticks_from_the_start_of_each_episode():
    whole = Demonstrations(episodes([(4, True), (5, True)]), *SPACES)
    assert len(whole.transitions.obs) == 9
    obs, _, next_obs, dones = whole.every(3).transitions
    assert obs.tolist() == [[0, 0], [0, 3], [1, 0], [1, 3]]
    assert next_obs.tolist() == [[0, 1], [0, 4], [1, 1], [1, 4]]
    assert dones.tolist() == [False, True, False, False]
    with pytest.raises(InputError, match="which a stride has dropped"):
        whole.every(3).decisions(planner=object())
