"""Demonstrations from files of arrays, their returns, and thinning them."""

import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations
from hrl.demonstrations.dataset import stored_return
from hrl.errors import InputError
from hrl.transitions import Trajectory, Transitions

SPACES = gym.spaces.Box(-np.inf, np.inf, (2,)), gym.spaces.Box(-1, 1, (1,))
# The ticks of each episode and whether it terminates, under a time limit of 5.
ENDINGS = st.lists(
    st.sampled_from([(2, True), (3, True), (4, True), (5, False)]), min_size=1, max_size=4
)

pytestmark = pytest.mark.filterwarnings("ignore:.*have no next_observations")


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


def loaded(folder, columns, **more):
    np.savez(folder / "demos.npz", **columns)
    return Demonstrations.load(folder / "demos.npz", *SPACES, **more).trajectories


def expert_return(folder, columns, time_limit=None, max_ticks=1000):
    np.savez(folder / "demos.npz", **columns)
    return stored_return(folder / "demos.npz", *SPACES, time_limit=time_limit, max_ticks=max_ticks)


def without(columns, *names):
    return {name: column for name, column in columns.items() if name not in names}


def endings_of(trajectories):
    return [(len(one), one.terminal) for one in trajectories]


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
@settings(max_examples=30)
@given(ENDINGS)
def test_every_layout_gives_the_episodes_back(tmp_path_factory, layout, endings):
    shown = episodes([*endings, (5, False)])
    read = loaded(tmp_path_factory.getbasetemp(), layout(shown), time_limit=5)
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
    with pytest.raises(InputError, match="run together"):
        loaded(tmp_path, columns)
    assert [one.rewards for one in loaded(tmp_path, columns, strict=False)] == [None]
    assert expert_return(tmp_path, columns) is None


@settings(max_examples=50)
@given(ENDINGS, st.sampled_from([(), ("timeouts",)]), st.data())
def test_a_piece_that_a_gap_leaves_has_no_return(tmp_path_factory, endings, lacking, data):
    shown = episodes([(5, False), (5, False), *endings])
    columns, folder = without(as_d4rl(shown), *lacking), tmp_path_factory.getbasetemp()
    ticks = columns["observations"][:, 1]
    inner = np.flatnonzero((ticks > 0) & (np.append(ticks[1:], 0) > 0))
    gap = data.draw(st.sampled_from(inner.tolist()))
    columns = {name: np.delete(column, gap, axis=0) for name, column in columns.items()}
    read = loaded(folder, columns, time_limit=5)
    assert len(read) == len(shown) + 1
    paid = [one for one in read if one.rewards is not None]
    for one in paid:
        assert one.rewards.tolist() == shown[int(one.obs[0, 0])].rewards.tolist()
    assert lacking or len(paid) == len(shown) - 1


@pytest.mark.parametrize("lacking", [(), ("next_observations",), ("timeouts",)])
def test_terminals_that_stay_set_at_a_goal_end_no_episode(tmp_path, lacking):
    columns = as_d4rl(episodes([(6, False)] * 3))
    columns["terminals"] = columns["observations"][:, 1] >= 3
    columns = without(columns | {"rewards": 1.0 * columns["terminals"]}, *lacking)
    ticks = 5 if "next_observations" in lacking else 6
    assert endings_of(loaded(tmp_path, columns)) == [(ticks, False)] * 3
    assert expert_return(tmp_path, columns, time_limit=6) == 3
    with pytest.raises(InputError, match="set terminals only on an episode's last tick"):
        loaded(tmp_path, without(columns, "next_observations", "timeouts"))


def test_episodes_of_one_tick_stay_apart(tmp_path):
    endings = [(1, True), (1, True), (1, True), (3, True)]
    assert endings_of(loaded(tmp_path, as_d4rl(episodes(endings)))) == endings


@pytest.mark.parametrize("lacking", [("timeouts",), ("timeouts", "next_observations")])
@pytest.mark.parametrize("flags_limits", [False, True])
def test_the_envs_time_limit_stands_in_for_timeouts(tmp_path, lacking, flags_limits):
    columns = as_d4rl(episodes([(4, False), (2, True), (4, False), (4, False)]))
    columns["terminals"] |= columns["timeouts"] & flags_limits
    columns, ticks = without(columns, *lacking), 5 - len(lacking)
    cut_off = ticks, False
    read = loaded(tmp_path, columns, time_limit=4)
    assert endings_of(read) == [cut_off, (2, True), cut_off, cut_off]
    assert expert_return(tmp_path, columns, time_limit=4) == (6 + 21 + 86 + 126) / 4
    if flags_limits:
        with pytest.raises(InputError, match="3 of 4 demonstrations are terminal after exactly 4"):
            loaded(tmp_path, columns)
        assert all(one.terminal for one in loaded(tmp_path, columns, time_limit=math.inf))


@pytest.mark.parametrize(
    ("endings", "time_limit", "max_ticks", "expected"),
    [
        ([(4, False), (2, True)], 4, 1000, (4 + 2) / 2),
        ([(4, False), (2, True)], 4, 3, (3 + 2) / 2),
        ([(6, False), (5, True)], 4, 1000, 4),
        ([(4, False), (2, True)], 9, 1000, None),
        ([(2, True), (4, False)], 9, 1000, 2),
        ([(4, False), (1, False), (4, False)], None, 1000, 4),
        ([(4, False), (2, False)], None, 1000, 3),
    ],
)
def test_the_return_is_that_of_the_envs_episodes(
    tmp_path, endings, time_limit, max_ticks, expected
):
    columns = as_d4rl(episodes(endings))
    columns["rewards"][:] = 1
    assert expert_return(tmp_path, columns, time_limit, max_ticks) == expected


def test_stable_baselines_2s_layout_is_read(tmp_path):
    tick = np.concatenate([np.arange(ticks) for ticks in (4, 2, 4)])
    columns = {"obs": tick[:, None], "actions": tick[:, None] % 2, "rewards": np.ones(10)}
    np.savez(
        file := tmp_path / "x.npz", **columns, episode_starts=tick == 0, episode_returns=[4, 2, 4]
    )
    spaces = gym.spaces.Discrete(5), gym.spaces.Discrete(2)
    read = Demonstrations.load(file, *spaces)
    assert endings_of(read.trajectories) == [(3, False), (2, True), (3, False)]
    assert read.transitions.acts.tolist() == [0, 1, 0, 0, 1, 0, 1, 0]
    assert stored_return(file, *spaces, time_limit=None, max_ticks=99) == pytest.approx(10 / 3)
    read.save(tmp_path / "copy")
    assert Demonstrations.load(tmp_path / "copy", *spaces).lacks_final_obs


@pytest.mark.parametrize("recorded", [10, 15, 20, 30, 40])
def test_episodes_under_another_limit_are_not_parted_at_the_envs(tmp_path, recorded):
    columns = as_d4rl(episodes([(recorded, False)] * 4))
    columns = without(columns, "timeouts", "next_observations") | {"rewards": np.ones(4 * recorded)}
    if recorded == 20:
        assert endings_of(loaded(tmp_path, columns, time_limit=20)) == [(19, False)] * 4
    else:
        with pytest.raises(InputError, match="may have been recorded under another limit"):
            loaded(tmp_path, columns, time_limit=20)
    assert expert_return(tmp_path, columns, time_limit=20) == (20 if recorded == 20 else None)


def test_a_shorter_limit_is_noticed_between_terminations_too(tmp_path):
    columns = as_d4rl(episodes([(20, False), (9, True), (20, False), (20, False), (7, True)]))
    with pytest.raises(InputError, match="may have been recorded under another limit"):
        loaded(tmp_path, without(columns, "timeouts", "next_observations"), time_limit=500)


def as_stable_baselines_2(shown):
    columns = without(as_d4rl(shown), "terminals", "timeouts")
    returns = np.array([one.rewards.sum() for one in shown])
    return columns | {"episode_starts": columns["observations"][:, 1] == 0}, returns


@pytest.mark.parametrize(
    ("gap", "lacking"), [([7], ()), ([7], ("next_observations",)), ([8, 9], ()), ([0, 1], ())]
)
def test_a_gap_among_episode_starts_makes_no_termination(tmp_path, gap, lacking):
    columns, returns = as_stable_baselines_2(episodes([(5, False)] * 3))
    columns = {name: np.delete(one, gap, axis=0) for name, one in columns.items()}
    columns = without(columns, *lacking) | {"episode_returns": returns[0 in gap :]}
    assert not any(one.terminal for one in loaded(tmp_path, columns, time_limit=5))
    whole = [60, 110] if 0 in gap else [10, 110]
    assert expert_return(tmp_path, columns, time_limit=5) == np.mean(whole)


@pytest.mark.parametrize("time_limit", [100, None])
def test_equally_long_ways_to_a_goal_are_not_taken_for_a_time_limit(tmp_path, time_limit):
    columns, _ = as_stable_baselines_2(episodes([(6, True)] * 3))
    columns["rewards"] = 1.0 * (columns["observations"][:, 1] == 5)
    columns = without(columns, "next_observations") | {"episode_returns": np.ones(3)}
    with pytest.raises(InputError, match=r"after exactly 6 ticks.*strict_demos=false"):
        loaded(tmp_path, columns, time_limit=time_limit)
    read = loaded(tmp_path, columns, time_limit=time_limit, strict=False)
    assert [(len(one), one.terminal, one.rewards[-1]) for one in read] == [(6, True, 1)] * 3


def test_d4rls_hdf5_is_read(tmp_path):
    h5py, shown = pytest.importorskip("h5py"), episodes([(3, True), (4, False)])
    with h5py.File(tmp_path / "x.hdf5", "w") as file:
        file.update(as_d4rl(shown) | {"infos/qpos": np.zeros(7), "metadata/algorithm": "SAC"})
    read = Demonstrations.load(tmp_path / "x.hdf5", *SPACES).trajectories
    np.testing.assert_equal([vars(one) for one in read], [vars(one) for one in shown])
    (tmp_path / "x.hdf5").write_bytes((tmp_path / "x.hdf5").read_bytes()[:900])
    with pytest.raises(InputError, match=r"expected an \.npz or HDF5 file"):
        Demonstrations.load(tmp_path / "x.hdf5", *SPACES)


def test_actions_beyond_the_space_are_clipped_with_a_warning(tmp_path):
    columns = as_d4rl(episodes([(3, False)])) | {"actions": np.float32([[0.5], [5], [-2]])}
    with pytest.warns(UserWarning, match="which are clipped. The first is in trajectory 0, tick 1"):
        (one,) = loaded(tmp_path, columns)
    assert one.acts[:, 0].tolist() == [0.5, 1, -1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": None}, r"expected observations and actions, or obs and acts, got \['act"),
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
    with pytest.raises(InputError, match=r"expected an \.npz or HDF5 file"):
        Demonstrations.load(tmp_path / "demos.npz", *SPACES)


def test_a_stride_keeps_whole_ticks_from_the_start_of_each_episode_and_its_end(tmp_path):
    whole = Demonstrations(episodes([(4, True), (5, True)]), *SPACES)
    assert len(whole.transitions.obs) == 9
    obs, _, next_obs, dones = whole.every(3).transitions
    assert obs.tolist() == [[0, 0], [0, 3], [1, 0], [1, 3], [1, 4]]
    assert next_obs.tolist() == [[0, 1], [0, 4], [1, 1], [1, 4], [1, 5]]
    assert dones.tolist() == [False, True, False, False, True]
    with pytest.raises(InputError, match="which a stride has dropped"):
        whole.every(3).decisions(planner=object())
    whole.every(3).save(tmp_path)
    assert stored_return(tmp_path, *SPACES, time_limit=None, max_ticks=9) is None
