"""By simulation: each 95% interval holds the truth that often, and not nearly always.

The control is the percentile bootstrap, which must fail the same check.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from experiments.report.comparison.summary import summarize
from experiments.runs.intervals import difference_of_episodes
from hrl.runtime.intervals import mean_interval, rate_interval

TRIALS = 500  # so a coverage of 0.95 is measured to within 0.025


def coverage(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


def percentiles(values, rng):
    return np.percentile(rng.choice(values, (200, len(values))).mean(axis=1), [2.5, 97.5])


def summary(metric, values, **more):
    return summarize([SimpleNamespace(metrics={metric: one, **more}) for one in values])[metric]


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_the_mean_and_the_interquartile_mean_of_seeds(seeds):
    rng = np.random.default_rng(0)
    runs = rng.normal(7, 2, (TRIALS, seeds))
    found = [summary("score", one) for one in runs]
    assert coverage([one.mean.interval for one in found], 7) == pytest.approx(0.95, abs=0.025)
    assert coverage([one.iqm.interval for one in found], 7) == pytest.approx(0.95, abs=0.025)
    assert coverage([percentiles(one, rng) for one in runs], 7) < 0.88


def test_a_rate_of_seeds_with_few_events():
    rng = np.random.default_rng(0)
    runs = rng.binomial(200, 0.002, (200, 3)) / 200
    found = [summary("collision_rate", one, episodes=200).mean.interval for one in runs]
    assert coverage(found, 0.002) >= 0.95
    assert coverage([percentiles(one, rng) for one in runs], 0.002) < 0.8


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.1, 0.5, 0.995])
def test_a_rate_of_one_test(rate):
    low, high = np.transpose([rate_interval(events / 100, 100) for events in range(101)])
    assert binom.pmf(np.flatnonzero((low <= rate) & (rate <= high)), 100, rate).sum() >= 0.95


def test_a_mean_of_squared_errors_which_have_a_long_tail():
    rng = np.random.default_rng(0)
    tests = rng.normal(size=(2 * TRIALS, 20)) ** 2
    assert coverage([mean_interval(one) for one in tests], 1) > 0.92
    assert coverage([percentiles(one, rng) for one in tests], 1) < 0.9


def crossed(rng, seeds, of_seeds, of_episodes, episodes=60):
    """A method's errors `(episodes, seeds)`: by seed, by episode, and of each seed in each."""
    by_seed, by_episode = rng.normal(0, of_seeds, seeds), rng.normal(0, of_episodes, (episodes, 1))
    return by_seed + by_episode + rng.normal(size=(episodes, seeds))


@pytest.mark.parametrize(("ours", "theirs"), [(2, 1), (3, 3)])
@pytest.mark.parametrize(("of_seeds", "of_episodes"), [(0, 2), (0.5, 1), (3, 0)])
def test_a_paired_lead_whichever_spread_is_the_larger(ours, theirs, of_seeds, of_episodes):
    rng, found, controls = np.random.default_rng(0), [], []
    for _ in range(TRIALS):
        sides = [crossed(rng, n, of_seeds * (n > 1), of_episodes) for n in (ours, theirs)]
        table = np.hstack([sides[0] + 1, sides[1]]) + rng.normal(0, 50, (60, 1))
        found.append(difference_of_episodes("return_mean", table, ours).interval)
        if of_seeds == 3:
            means = [rng.choice(one.mean(0), (200, one.shape[1])).mean(1) for one in sides]
            controls.append(np.percentile(1 + means[0] - means[1], [2.5, 97.5]))
    assert 0.925 < coverage(found, 1) < (0.985 if ours > 2 else 0.995)
    assert not controls or coverage(controls, 1) < 0.9


def test_a_paired_lead_in_rare_collisions():
    rng = np.random.default_rng(0)
    tables = (rng.random((TRIALS, 200, 2)) < [0.005, 0]).astype(float)
    found = [difference_of_episodes("collision_rate", one, 1).interval for one in tables]
    assert coverage(found, 0.005) >= 0.95
    assert np.mean(np.diff(found)) < 0.04  # the exact interval of 1 in 200 is 0.027 wide
    assert coverage([percentiles(one[:, 0], rng) for one in tables[:100]], 0.005) < 0.8


def test_a_paired_lead_in_the_root_of_a_mean_that_some_episodes_lack():
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        errors = np.hstack([2 * crossed(rng, 3, 0, 1, 150), crossed(rng, 3, 0, 1, 150)])
        errors[rng.random(errors.shape) < 0.2] = np.nan
        found.append(difference_of_episodes("rwse_10s_m", errors**2, 3).interval)
    assert 0.925 < coverage(found, 2 * 2**0.5 - 2**0.5) < 0.99
