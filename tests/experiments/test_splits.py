import pytest

from experiments.tasks.data.splits import SPLITS, fill_splits
from hrl.errors import InputError


def fill(count, needed=SPLITS, **given):
    splits = fill_splits({"A": range(count)}, dict.fromkeys(SPLITS) | given, needed)
    return [numbers for (numbers,) in splits.values()]


def fill_two(needed=SPLITS, **given):
    locations = {"A": range(6), "B": range(3)}
    return list(fill_splits(locations, dict.fromkeys(SPLITS) | given, needed).values())


def test_unset_splits_share_the_remaining_recordings():
    assert fill(16) == [list(range(11)), [11, 12], [13, 14, 15]]
    assert fill(6) == [[0, 1, 2, 3], [4], [5]]
    assert fill(3) == [[0], [1], [2]]
    assert fill(20, train=list(range(17))) == [list(range(17)), [17], [18, 19]]
    assert fill(6, test=[2]) == [[0, 1, 3, 4], [5], [2]]
    assert fill(6, train=[0, 1]) == [[0, 1], [4], [5]]
    assert fill(4, val=[3]) == [[0, 1], [3], [2]]


def test_the_training_recordings_validate_only_if_they_are_named_for_it():
    assert fill(2, train=[0], val=[0]) == [[0], [0], [1]]


def test_evaluation_needs_the_test_split_alone():
    assert fill(1, ["test"]) == fill(3, ["test"], train=[0, 9], test=[0]) == [[0]]


@pytest.mark.parametrize(
    ("count", "given", "message"),
    [
        (1, {}, "no recording is left for data.train"),
        (2, {}, r"no recording is left for data.val.*'data.train=\[0\]' 'data.val=\[0\]'"),
        (4, {"train": [0, 1], "val": [1]}, "both data.train and data.val"),
        (3, {"train": [0], "val": [0], "test": [0]}, "both data.train and data.test"),
        (3, {"train": [0, 1, 2]}, "no recording is left for data.test"),
        (3, {"val": 1}, "data.val must be a list of recording numbers"),
        (3, {"val": [1.5]}, "data.val must be a list of recording numbers"),
        (3, {"val": []}, "data.val is empty"),
        (3, {"test": [7]}, r"names \[7\], but the recordings are \[0, 1, 2\]"),
        (3, {"train": [0, 0]}, "twice"),
        (3, {"train": [0, 1], "test": [1]}, "recording 1 of A is in both data.train and data.test"),
        (3, {"val": [1], "test": [1]}, "both data.val and data.test"),
    ],
)
def test_bad_splits_are_refused(count, given, message):
    with pytest.raises(InputError, match=message):
        fill(count, **given)


def test_each_location_is_split_by_itself():
    assert fill_two() == [[[0, 1, 2, 3], [0]], [[4], [1]], [[5], [2]]]


def test_numbers_count_in_every_location_that_has_them():
    assert fill_two(train=[0, 1], val=[4], test=[2, 5]) == [[[0, 1]] * 2, [[4], []], [[2, 5], [2]]]


def test_a_location_can_be_kept_for_the_test():
    assert fill_two(test=[[], [0, 1, 2]]) == [[[0, 1, 2, 3, 4], []], [[5], []], [[], [0, 1, 2]]]


def test_numbers_may_be_typed_as_in_the_files_names():
    assert fill(12, test=["010", "011"])[2] == [10, 11]


def test_splits_of_other_data_do_not_hinder_an_evaluation():
    assert fill(3, ["test"], train=[[0], [1]], test=[0]) == [[0]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"test": [[0]]}, r"one such list for each location \(A, B\)"),
        ({"test": [[5], [5]]}, r"names \[5\], but the recordings are .* and \[0, 1, 2\] of B"),
        ({"train": [[0], [1]], "test": [1]}, "recording 1 of B is in both"),
    ],
)
def test_bad_splits_of_two_locations_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        fill_two(**given)
