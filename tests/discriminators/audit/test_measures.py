import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from discriminators import audit
from discriminators.audit.model_adapter import adapt
from hrl.errors import InputError
from hrl.transitions import Transitions

scores = st.lists(st.integers(-3, 3), min_size=1, max_size=20).map(np.array)


def ticks(seed=0, size=300, obs_mean=0.0, action_mean=0.0):
    rng = np.random.default_rng(seed)
    obs, acts = rng.normal(obs_mean, 1, (size, 2)), rng.normal(action_mean, 1, (size, 1))
    return Transitions(obs, acts, obs + acts, rng.random(size) < 0.1)


def reward(obs, acts, next_obs, dones):
    return np.sin(obs[:, 0]) * acts[:, 0] + next_obs[:, 1]


@given(scores, scores)
def test_the_auc_counts_pairs(expert, policy):
    pairs = (np.sign(expert[:, None] - policy) + 1) / 2
    assert audit.auc(expert, policy) == pytest.approx(pairs.mean())


def test_each_side_weighs_half():
    expert, policy = logit([0.85]), logit([0.85, 0.25, 0.25, 0.25])
    assert audit.accuracy(expert, policy) == pytest.approx((1 + 0.75) / 2)
    assert audit.brier(expert, policy) == pytest.approx((0.15**2 + (0.85**2 + 3 * 0.25**2) / 4) / 2)
    diagram = np.array(audit.reliability(expert, policy))
    assert diagram == pytest.approx(np.array([[0.25, 0.85], [0, 0.8], [3 / 8, 5 / 8]]))
    assert audit.ece(expert, policy) == pytest.approx(3 / 8 * 0.25 + 5 / 8 * 0.05)


def test_true_log_odds_are_calibrated_and_scaled_ones_are_not():
    expert, policy = np.random.default_rng(0).normal([[0.5], [-0.5]], 1, (2, 20_000))
    assert audit.ece(expert, policy) < 0.01
    assert audit.ece(8 * expert, 8 * policy) > 0.15


@pytest.mark.parametrize("bad", [[], [[1.0]], [np.nan]])
def test_bad_scores_are_refused(bad):
    with pytest.raises(InputError, match="expected"):
        audit.auc(bad, [0.0])


def test_returns_and_their_order():
    assert audit.discounted_return([1, 2], 0.5) == 2
    assert audit.discounted_return([1, 2], 0.5, np.array([0, 3])) == 1.25
    assert audit.ranking([9, 1], [4, -1, 2, 3]) == 0.75
    assert audit.ranking([0, 0], [1]) == 0.5
    assert audit.prefers_finishing([3], [0, 4], [2])
    assert not audit.prefers_finishing([3], [0], [3])


def test_intervals_draw_whole_episodes():
    levels = np.random.default_rng(0).normal(size=25)
    low, high = audit.bootstrap_interval(np.mean, [np.full(100, x) for x in levels], resamples=1000)
    assert high - low == pytest.approx(2 * 2.064 * levels.std(ddof=1) / 5, rel=0.05)
    assert np.isnan(audit.bootstrap_interval(np.mean, [levels])).all()


def test_the_interval_of_few_episodes_covers_95_percent_as_percentiles_do_not():
    rng, ours, percentiles = np.random.default_rng(0), [], []
    for seed in range(400):
        few, many = rng.normal(size=3), rng.normal(size=12)
        lead = audit.bootstrap_interval(
            lambda a, b: a.mean() - b.mean(), few, many, resamples=60, seed=seed
        )
        drawn = [rng.choice(one, (200, len(one))).mean(axis=1) for one in (few, many)]
        ours.append(np.prod(lead) < 0)
        percentiles.append(np.percentile(drawn[0] - drawn[1], [2.5, 97.5]).prod() < 0)
    assert np.mean(percentiles) < 0.88
    assert 0.93 < np.mean(ours) < 0.99


def test_ten_episodes_that_are_all_told_apart_do_not_prove_an_auc_of_1():
    found = audit.bootstrap_interval(
        audit.auc, np.ones(10), np.zeros(10), resamples=4, bounds=(0, 1)
    )
    assert found == pytest.approx((0.025**0.1, 1))


@settings(max_examples=20)
@given(st.floats(0.01, 100), st.floats(-10, 10), st.floats(-10, 10), st.floats(0, 1))
def test_epic_ignores_shaping_and_scale(scale, shift, weight, gamma):
    def shaped(obs, acts, next_obs, dones):
        before, after = (weight * np.cos(one).prod(axis=1) for one in (obs, next_obs))
        return scale * reward(obs, acts, next_obs, dones) + shift + gamma * after - before

    assert audit.epic(reward, shaped, ticks(), gamma) == pytest.approx(0, abs=1e-6)
    assert audit.epic(reward, lambda *x: -shaped(*x), ticks(), gamma) == pytest.approx(1)


def test_epic_of_unrelated_and_of_constant_rewards():
    def unrelated(obs, acts, next_obs, dones):
        return np.cos(40 * acts[:, 0])

    assert audit.epic(reward, unrelated, ticks(), 0.9) == pytest.approx(0.5**0.5, abs=0.05)
    assert np.isnan(audit.epic(reward, lambda obs, *_: np.ones(len(obs)), ticks(), 0.9))


def test_shortcuts_name_the_input_that_is_used():
    expert, policy = ticks(0, obs_mean=2, action_mean=2), ticks(1)

    def by_action(obs, acts, next_obs, dones):
        return acts[:, 0]

    def by_feature(obs, acts, next_obs, dones):
        return obs[:, 1]

    assert audit.action_only_auc(by_action, expert, policy) > 0.9
    assert audit.action_only_auc(by_feature, expert, policy) == 0.5
    found = audit.permutation_importance(by_feature, expert, policy, {"first": [0], "second": [1]})
    assert found["action"] == found["first"] == (0, 0)
    assert found["second"] == found["whole observation"] == pytest.approx((0.42, 1), abs=0.06)


def test_a_model_that_declares_its_logits_is_audited_by_them():
    class Doubled:
        def expert_logits(self, obs, acts, next_obs, dones):
            return acts[:, 0]

        def __call__(self, obs, acts, next_obs, dones):
            return 2 * acts[:, 0]

    batch, adapter = ticks(), adapt(Doubled())
    assert adapter.expert_logits(*batch) == pytest.approx(batch.acts[:, 0])
    assert adapter.reward(*batch) == pytest.approx(2 * batch.acts[:, 0])
    assert adapt(reward).expert_logits is None
