import pytest

from experiments.splits import SPLITS, fill_splits
from hrl.errors import InputError


def fill(count, needed=SPLITS, **given):
    return list(fill_splits(range(count), dict.fromkeys(SPLITS) | given, needed).values())


def test_unset_splits_share_the_remaining_recordings():
    assert fill(16) == [list(range(12)), [12, 13, 14], [15]]
    assert fill(6, test=[2]) == [[0, 1, 3, 4], [5], [2]]
    assert fill(6, train=[0, 1]) == [[0, 1], [4], [5]]
    assert fill(4, val=[3]) == [[0, 1], [3], [2]]


def test_with_none_left_the_training_recordings_validate():
    assert fill(2) == fill(2, train=[0], test=[1]) == [[0], [0], [1]]


def test_evaluation_needs_the_test_split_alone():
    assert fill(1, ["test"]) == fill(3, ["test"], train=[0, 9], test=[0]) == [[0]]


@pytest.mark.parametrize(
    ("count", "given", "message"),
    [
        (1, {}, "no recording is left for data.train"),
        (3, {"train": [0, 1, 2]}, "no recording is left for data.test"),
        (3, {"val": []}, "data.val is empty"),
        (3, {"test": [7]}, r"names \[7\], but the recordings are \[0, 1, 2\]"),
        (3, {"train": [0, 0]}, "twice"),
        (3, {"train": [0, 1], "test": [1]}, "recording 1 is in both data.train and data.test"),
        (3, {"val": [1], "test": [1]}, "both data.val and data.test"),
    ],
)
def test_bad_splits_are_refused(count, given, message):
    with pytest.raises(InputError, match=message):
        fill(count, **given)
