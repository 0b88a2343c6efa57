"""The EPIC distance, of the paper "Quantifying Differences in Reward Functions"."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from discriminators.audit.returns import pearson
from discriminators.scoring import scorer
from hrl.protocols import Array, RewardModel
from hrl.runtime.checks import check_count, check_range
from hrl.transitions import Transitions

_MOST_FEATURES = 1024  # of an observation, for the regression
_ROUNDING = 1e-6  # of a reward's size: float32 leaves differences as large where there are none


def epic(
    model: Any, other: Any, ticks: Transitions, gamma: float, *, draws: int = 64, seed: int = 0
) -> float:
    """From 0, for rewards that differ by potential shaping and scale alone, to 1 for opposites.

    It is taken over `ticks`, whose actions and next observations also give the `draws` for the
    expectations. EPIC knows no episode ends, so the models are never told of one. It is NaN for a
    reward that is constant apart from its shaping.
    """
    both = (canonical_rewards(one, ticks, gamma, draws=draws, seed=seed) for one in (model, other))
    return pearson_distance(np.column_stack(list(both)))


def canonical_rewards(
    model: Any, ticks: Transitions, gamma: float, *, draws: int = 64, seed: int = 0
) -> Array:
    """R(s, a, s') + γ E R(s', A, S') − E R(s, A, S'), in which shaping cancels to a constant."""
    check_range("gamma", gamma, 0, 1)
    check_count("draws", draws)
    score, size = scorer(model), len(ticks.obs)
    states, going = np.concatenate([ticks.obs, ticks.next_obs]), np.zeros(2 * size, bool)
    expected = np.zeros(2 * size)
    for action, state in np.random.default_rng(seed).integers(size, size=(draws, 2)):
        acts, next_obs = ticks.acts[[action] * 2 * size], ticks.next_obs[[state] * 2 * size]
        expected += score(Transitions(states, acts, next_obs, going)) / draws
    rewards = score(ticks._replace(dones=going[:size]))
    canonical = rewards + gamma * expected[size:] - expected[:size]
    return canonical * (np.ptp(canonical) > _ROUNDING * np.abs(rewards).max())


def pearson_distance(pairs: Array) -> float:
    """√((1 − correlation) / 2) between the two columns."""
    return float(np.sqrt((1.0 - pearson(*pairs.T)) / 2.0))


def fitted_reward(ticks: Transitions, rewards: Array, seed: int = 0) -> RewardModel:
    """A regression on rewards. An env cannot score the made-up ticks that EPIC asks about."""

    def features(*columns: Array) -> Array:
        return np.column_stack([_coarse(column) for column in columns])

    trees = HistGradientBoostingRegressor(
        min_samples_leaf=5, early_stopping=False, random_state=seed
    )
    trees.fit(features(*ticks[:3]), rewards)
    return lambda obs, acts, next_obs, dones: trees.predict(features(obs, acts, next_obs))


def _coarse(column: Array) -> Array:
    """Rows of numbers. Those as long as images become the means of runs of neighbours."""
    flat = column.reshape(len(column), -1)
    if (run := -(-flat.shape[1] // _MOST_FEATURES)) == 1:
        return flat
    return flat[:, : flat.shape[1] // run * run].reshape(len(flat), -1, run).mean(axis=2)
