import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from hrl.runtime.vectors import WIDTH, load, store, where

ROWS = arrays(np.float32, WIDTH + 3, elements=st.integers(-8, 8))


@njit
def formula(left, right, out):
    a, b = load(left, 3), load(right, 1)
    inside = (a < b) & (a <= 2.0) & (b > -3)
    store(out, 2, where(inside, min(a, 1.0) * b - abs(a) / 4.0, 5.0 - max(a, b) + a))


@given(ROWS, ROWS)
def test_vectors_calculate_as_numpy_does_and_touch_only_their_places(left, right):
    out, a, b = np.full(WIDTH + 3, 99, np.float32), left[3:], right[1:-2]
    formula(left, right, out)
    inside = (a < b) & (a <= 2) & (b > -3)
    expected = np.where(inside, np.minimum(a, 1) * b - abs(a) / 4, 5 - np.maximum(a, b) + a)
    assert out.tolist() == [99, 99, *expected, 99]
