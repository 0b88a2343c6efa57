import numpy as np
import pytest

from hrl.errors import InputError
from hrl.learners import OptionsPPO
from tests.hrl.learners.helpers import batch, single


@pytest.mark.parametrize(
    "masks",
    [
        np.ones((2, 5), bool),
        np.ones((3, 2), bool),
        np.ones(6, bool),
        np.ones(3, bool),
        True,
        [[1, 1, 1], [1, 1]],
        [[0, 1, 2], [0, 1, 2]],
        np.full((2, 3), np.nan),
    ],
    ids=["too long", "transposed", "flat", "one row", "no axis", "ragged", "indices", "NaN"],
)
def test_action_masks_that_do_not_fit_are_refused(masks):
    learner = OptionsPPO(env=batch(), seed=0)
    seen = learner.env.reset()
    with pytest.raises(InputError, match="expected action_masks"):
        learner.predict(seen, action_masks=masks)
    with pytest.raises(InputError, match="expected a mask"):
        learner.policy.probabilities(seen["obs"], masks)


@pytest.mark.parametrize("masks", [[0, 0, 1], [[False, False, True]], np.float32([0, 0, 1])])
def test_one_rows_mask_needs_no_axis_of_rows(make, masks):
    learner = make(batch(n=1))
    assert learner.predict(single().reset(seed=0)[0], action_masks=masks)[0] == 2
    assert learner.predict(learner.env.reset(), action_masks=masks)[0].tolist() == [2]


def test_a_state_or_starts_for_other_rows_are_refused():
    learner = OptionsPPO(env=batch(), policy_kwargs={"memory": 4}, seed=0)
    seen = learner.env.reset()
    with pytest.raises(InputError, match=r"state of shape \(2, 8\)"):
        learner.predict(seen, (np.zeros((1, 8), np.float32),))
    with pytest.raises(InputError, match="episode_start for 2 rows"):
        learner.predict(seen, episode_start=np.ones(3, bool))
