"""The forward-backward pass, against the sum over every labelling."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planners.learned.posterior import Chain, posterior


def enumerated(chain):
    ticks, options = chain.fit.shape
    runs, begins, ends = np.zeros((3, ticks, options))
    for labels in itertools.product(range(options), repeat=ticks):
        for inner in itertools.product([False, True], repeat=ticks - 1):
            stops, starts, at = np.array([*inner, True]), np.array([True, *inner]), np.arange(ticks)
            if np.any(np.diff(labels)[~stops[:-1]]):
                continue  # an option cannot change unless it ends
            fit, start, stop, stay = (factor[at, labels] for factor in chain)
            weight = np.prod(fit * np.where(starts, start, 1) * np.where(stops, stop, stay))
            runs[at, labels] += weight
            begins[at, labels] += weight * starts
            ends[at, labels] += weight * stops
    total = runs[0].sum()
    return runs / total, begins / total, ends / total, math.log(total)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 2**32))
def test_it_equals_enumeration(ticks, options, seed):
    chain = Chain(*np.random.default_rng(seed).uniform(0.01, 1, (4, ticks, options)))
    for found, expected in zip(posterior(chain), enumerated(chain), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_episodes_in_one_chain_do_not_touch():
    factors = np.random.default_rng(0).uniform(0.01, 1, (4, 7, 2))
    factors[3, 2] = 0  # no option goes on after the first episode
    first, second = (enumerated(Chain(*part)) for part in np.split(factors, [3], axis=1))
    found = posterior(Chain(*factors))
    np.testing.assert_allclose(found.runs, np.vstack([first[0], second[0]]))
    assert found.log_weight == pytest.approx(first[3] + second[3])


def test_a_long_chain_does_not_underflow():
    half = np.full((100_000, 2), 0.5)
    found = posterior(Chain(half / 500, half, half, half))
    assert found.log_weight == pytest.approx(100_000 * math.log(0.001) + math.log(0.5))
    np.testing.assert_allclose(found.runs, 0.5)
