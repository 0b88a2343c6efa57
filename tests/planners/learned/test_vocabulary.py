import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.transitions import Trajectory
from planners.learned import (
    Segments,
    Vocabulary,
    boundary_f1,
    fit_manoeuvres,
    fit_vocabulary,
    load_options,
    save_options,
    segment,
)
from planners.learned.segments import matched_share
from tests.toys import Counter

SEEN, BOX = gym.spaces.Box(0, 1, (1,)), gym.spaces.Box(-5, 5, (1,))


def shown(space, *episodes):
    acts = [np.array(one, space.dtype).reshape(-1, *space.shape) for one in episodes]
    return Demonstrations(
        [Trajectory(np.zeros((len(one) + 1, 1), np.float32), one, False) for one in acts],
        SEEN,
        space,
    )


def words(vocabulary):
    return [one.tolist() for one in vocabulary.sequences]


def test_the_most_frequent_pairs_are_merged_first():
    demonstrations = shown(gym.spaces.Discrete(4), [0, 1, 2, 0, 1, 2, 0, 1])
    assert words(fit_vocabulary(demonstrations, 4)) == [[0], [1], [2], [0, 1]]
    assert words(fit_vocabulary(demonstrations, 9)) == [[0], [1], [2], [0, 1], [0, 1, 2]]
    assert words(fit_vocabulary(demonstrations, 9, ticks=2)) == [[0], [1], [2], [0, 1]]


def test_no_stretch_spans_two_episodes():
    demonstrations = shown(gym.spaces.Discrete(2, start=5), *[[5], [6]] * 9)
    assert words(fit_vocabulary(demonstrations)) == [[5], [6]]


def test_an_action_of_several_parts_is_one_letter():
    found = fit_vocabulary(shown(gym.spaces.MultiDiscrete([2, 3]), [[0, 2], [1, 0]] * 2))
    assert words(found) == [[[0, 2]], [[1, 0]], [[0, 2], [1, 0]]]


def test_noisy_profiles_are_found_at_each_length():
    rng = np.random.default_rng(0)
    episodes = [rng.normal(one, 0.05) for one in [[-3, -2, -1], [2, 3, 4]] * 100]
    found = fit_vocabulary(shown(BOX, *episodes), 4, [3, 2])
    expected = [[-2.5, -1.5], [2.5, 3.5], [-3, -2, -1], [2, 3, 4]]
    for sequence, profile in zip(found.sequences, expected, strict=True):
        np.testing.assert_allclose(sequence[:, 0], profile, atol=0.02)
    held = fit_manoeuvres(shown(BOX, *episodes, [-3, -3, -3]), 3, 3)  # with the hardest braking
    np.testing.assert_allclose(np.ravel(held.sequences), np.repeat([-3, -2, 3], 3), atol=0.03)


def test_an_entry_in_small_units_counts_as_much_as_any():
    rng, space = np.random.default_rng(0), gym.spaces.Box(-99, 99, (2,))
    acts = np.column_stack([rng.normal(0, 10, 400), np.tile([-0.01, 0.01], 200)])
    found = fit_vocabulary(shown(space, acts), 2, 1)
    assert sorted(one[0, 1] for one in found.sequences) == pytest.approx([-0.01, 0.01])
    labels, _ = found.label(shown(space, acts).trajectories[0])
    assert np.array(found.sequences)[labels, 0, 1] == pytest.approx(acts[:, 1])


def test_an_expert_with_one_action_gets_one_option_for_each_length():
    assert words(fit_vocabulary(shown(BOX, [2] * 9), 8, [1, 2])) == [[[2]], [[2], [2]]]


@pytest.mark.parametrize(
    ("space", "settings", "message"),
    [
        (BOX, {"size": 0}, "size must be"),
        (BOX, {"size": 1}, "a size of at least 2"),
        (BOX, {"ticks": []}, "at least one length"),
        (BOX, {"ticks": [2.5]}, "each of ticks"),
        (BOX, {"ticks": 10}, "the longest demonstration has 9"),
        (gym.spaces.Discrete(3), {"size": 2}, "at least 3, the experts' distinct actions"),
    ],
)
def test_bad_settings_are_refused(space, settings, message):
    with pytest.raises(InputError, match=message):
        fit_vocabulary(shown(space, [0, 1, 2] * 3), **settings)


def test_the_options_play_in_an_env_and_cut_an_episode():
    planner = Vocabulary(Counter.action_space, [np.array([0]), np.array([1, 1, 0])])
    env = OptionsWrapper(Counter(), planner)
    env.reset()
    assert env.step(1)[-1]["decision"].tick_acts.tolist() == [1, 1, 0]
    assert planner.option_names == ["action 0 × 1", "action 1 × 2, action 0 × 1"]
    (episode,) = shown(Counter.action_space, [0, 1, 1, 0, 0, 1, 1]).trajectories
    found = [one.tolist() for one in segment(planner, episode)]
    assert found == [[0, 1, 4, 5], [0, 1, 0, 1], [1, 3, 1, 2]]


def test_a_file_gives_the_options_back_where_they_fit(tmp_path):
    file = tmp_path / "options.npz"
    save_options(Vocabulary(Counter.action_space, [np.array([2]), np.array([1, 0])]), file)
    assert words(load_options(file, SEEN, Counter.action_space)) == [[2], [1, 0]]
    for other in gym.spaces.Discrete(2), gym.spaces.Discrete(9), BOX:
        with pytest.raises(InputError, match="npz: the options are for discrete actions of size"):
            load_options(file, SEEN, other)
    whole = file.read_bytes()
    for end in range(0, len(whole), 37):
        file.write_bytes(whole[:end])
        with pytest.raises(InputError, match="holds no sound options"):
            load_options(file, SEEN, Counter.action_space)
    np.savez(file, format_version=99)
    with pytest.raises(InputError, match="got 99; upgrade"):
        load_options(file, SEEN, Counter.action_space)


def test_an_option_stands_for_one_skill_only():
    def cut(options, ticks):
        return Segments(np.cumsum(ticks) - ticks, np.array(options), np.array(ticks))

    skills = [cut([0, 1], [6, 4])]
    assert matched_share([cut([2, 0], [6, 4])], skills) == 1
    assert matched_share([cut([0, 0], [6, 4])], skills) == 0.6  # though every boundary is right
    assert matched_share([cut([0, 1, 2], [3, 4, 3])], skills) == 0.6


def test_the_f1_of_boundaries():
    assert boundary_f1([[0, 4, 9, 20]], [[0, 5, 11, 20]]) == pytest.approx(2 / 3)
    assert boundary_f1([[0, 4, 5, 6], [0]], [[0, 5], [0, 3]]) == 2 / 5
    assert boundary_f1([[0]], [[0]]) is None


TICKS = st.sets(st.integers(1, 20), min_size=1).map(sorted)


@given(TICKS, TICKS, st.integers(0, 3))
def test_as_many_boundaries_are_matched_as_can_be(found, known, tolerance):
    near = csr_array(abs(np.subtract.outer(found, known)) <= tolerance)
    most = np.count_nonzero(maximum_bipartite_matching(near) >= 0)
    assert boundary_f1([found], [known], tolerance) == 2 * most / len(found + known)
