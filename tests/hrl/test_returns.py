import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.errors import InputError
from hrl.returns import advantages, discounts, option_returns
from hrl.rewards import TrainingReward
from tests.toys import decisions_of


def test_option_returns_by_hand():
    returns = option_returns(np.array([1.0, 2, 4, 3, 8, 8]), np.array([3, 1, 2]), 0.5)
    assert returns.tolist() == [1 + 1 + 1, 3, 8 + 4]


def test_discounts_by_hand():
    assert discounts(np.array([1, 3, 2]), np.array([0, 0, 1], bool), 0.5).tolist() == [
        0.5,
        0.125,
        0,
    ]


def test_advantages_by_hand():
    # Stream 0 runs on for three decisions. Stream 1 is truncated, then terminated.
    result = advantages(
        streams=np.array([0, 1, 0, 1, 0]),
        rewards=np.array([1.0, 2, 3, 4, 5]),
        discounts=np.array([0.5, 0.25, 0.125, 0, 0.5]),
        values=np.array([2.0, 1, 4, 3, 8]),
        next_values=np.array([4.0, 12, 8, 99, 10]),
        ended=np.array([False, True, False, True, False]),
        gae_lambda=0.5,
    )
    last = 5 + 0.5 * 10 - 8
    middle = (3 + 0.125 * 8 - 4) + 0.125 * 0.5 * last
    first = (1 + 0.5 * 4 - 2) + 0.5 * 0.5 * middle
    assert result.tolist() == [first, 2 + 0.25 * 12 - 1, middle, 4 - 3, last]


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.floats(0, 1), st.integers(0, 99))
def test_a_return_does_not_depend_on_how_options_cut_the_episode(durations, gamma, seed):
    rng, durations = np.random.default_rng(seed), np.array(durations)
    ticks, values = rng.normal(size=durations.sum()), rng.normal(size=len(durations) + 1)
    ended = np.arange(len(durations)) == len(durations) - 1
    result = advantages(
        rewards=option_returns(ticks, durations, gamma),
        discounts=discounts(durations, ended, gamma),
        values=values[:-1],
        next_values=values[1:],
        streams=np.zeros(len(durations), int),
        ended=ended,
        gae_lambda=1.0,
    )
    assert result[0] + values[0] == pytest.approx(ticks @ gamma ** np.arange(len(ticks)))


def test_the_training_reward_scores_all_ticks_in_one_call():
    calls = []

    def model(obs, acts, next_obs, dones):
        calls.append(dones.tolist())
        return acts * 10.0

    decisions = decisions_of(
        [2, 1], tick_acts=[1, 2, 3], tick_rewards=[0.0, 1, 0], terminated=[True, False]
    )
    rewards = TrainingReward(model, env_weight=4, per_tick=-1)(decisions, 0.5)
    assert rewards.tolist() == [9 + 0.5 * 23, 29]
    assert calls == [[False, True, False]]


@pytest.mark.parametrize(
    ("rewards", "message"),
    [([1.0, np.nan], "finite rewards, got nan"), (1.0, r"shape \(2,\), got shape \(\)")],
)
def test_a_bad_reward_is_refused(rewards, message):
    with pytest.raises(InputError, match=message):
        TrainingReward(lambda *_: rewards)(decisions_of([2]), 0.9)
