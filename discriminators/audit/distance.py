"""The EPIC distance between two rewards (Gleave, Dennis, Legg, Russell and Leike 2021)."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from discriminators.audit.returns import pearson
from discriminators.scoring import checked_model
from hrl.protocols import Array, RewardModel
from hrl.runtime.checks import check_count, check_range
from hrl.transitions import Transitions

_MAX_FEATURES = 1024  # the regression downsamples larger observations
_ROUNDING = 1e-6  # relative differences up to this may be float32's rounding errors


def epic(
    model: Any, other: Any, ticks: Transitions, gamma: float, *, draws: int = 64, seed: int = 0
) -> float:
    """The EPIC distance between two rewards (Gleave, Dennis, Legg, Russell and Leike 2021).

    Each reward R is first made canonical, which turns any potential shaping into a constant:

        C(s, a, s') = R(s, a, s') + γ E R(s', A, S') − E R(s, A, S')
        EPIC = √((1 − corr(C₁, C₂)) / 2)

    A and S' are drawn independently from the actions and next observations of `ticks`. The paper's
    C has one more term, a constant that does not change the correlation. EPIC knows no episode
    ends, so the models are always given `dones` of false.

    Args:
        model: a `RewardModel`, or a reward net of the `imitation` library.
        other: the reward to compare it with.
        ticks: the ticks over which the correlation is taken.
        gamma: the discount γ for one tick.
        draws: the number of pairs (A, S') that estimate the expectations.
        seed: the seed of those draws.

    Returns:
        0 for rewards that differ only by potential shaping and a positive scale, about 0.71 for
        unrelated ones, and 1 for opposites. NaN if a reward is constant apart from its shaping.
    """
    both = (canonical_rewards(one, ticks, gamma, draws=draws, seed=seed) for one in (model, other))
    return pearson_distance(np.column_stack(list(both)))


def canonical_rewards(
    model: Any, ticks: Transitions, gamma: float, *, draws: int = 64, seed: int = 0
) -> Array:
    """`(ticks,)` the canonical reward R(s, a, s') + γ E R(s', A, S') − E R(s, A, S') of `epic`.

    It is all zeros if it varies by no more than rounding errors.
    """
    check_range("gamma", gamma, 0, 1)
    check_count("draws", draws)
    score, size = checked_model(model), len(ticks.obs)
    states, not_done = np.concatenate([ticks.obs, ticks.next_obs]), np.zeros(2 * size, bool)
    expected = np.zeros(2 * size)
    for action, state in np.random.default_rng(seed).integers(size, size=(draws, 2)):
        acts, next_obs = ticks.acts[[action] * 2 * size], ticks.next_obs[[state] * 2 * size]
        expected += score(states, acts, next_obs, not_done) / draws
    rewards = score(*ticks._replace(dones=not_done[:size]))
    canonical = rewards + gamma * expected[size:] - expected[:size]
    return canonical * (np.ptp(canonical) > _ROUNDING * np.abs(rewards).max())


def pearson_distance(pairs: Array) -> float:
    """√((1 − correlation) / 2) between the columns of `pairs`, which is `(samples, 2)`."""
    return float(np.sqrt((1.0 - pearson(*pairs.T)) / 2.0))


def fitted_reward(ticks: Transitions, rewards: Array, seed: int = 0) -> RewardModel:
    """A reward model of boosted trees, fitted to the env's `rewards` `(ticks,)`.

    It stands in for the env, which cannot score the made-up ticks that EPIC asks about.
    """

    def features(*columns: Array) -> Array:
        return np.column_stack([downsampled(column) for column in columns])

    trees = HistGradientBoostingRegressor(
        min_samples_leaf=5, early_stopping=False, random_state=seed
    )
    trees.fit(features(*ticks[:3]), rewards)
    return lambda obs, acts, next_obs, dones: trees.predict(features(obs, acts, next_obs))


def downsampled(column: Array) -> Array:
    """`(rows, features)`. Rows as long as images are shortened by averaging neighbours."""
    flat = column.reshape(len(column), -1)
    if (run := -(-flat.shape[1] // _MAX_FEATURES)) == 1:
        return flat
    return flat[:, : flat.shape[1] // run * run].reshape(len(flat), -1, run).mean(axis=2)
