"""Deriving independent seeds, for envs, networks and buffers, from the seed of a training."""

import zlib

import numpy as np

from hrl.runtime.arrays import Array
from hrl.runtime.checks import check_count

# Envs count up from a derived seed. They stay below 10⁹, where the seeds of evaluations start.
_SEED_LIMIT = 900_000_000


def derive_seed(purpose: str, *seeds: int | None) -> int | None:
    """A seed for `purpose` that is unrelated to those of other purposes and of nearby `seeds`.

    Seeds that are `None` are left out. If all are, the result is `None`.
    """
    if not (given := [seed for seed in seeds if seed is not None]):
        return None
    for seed in given:
        check_count("seed", seed, least=0)
    sequence = np.random.SeedSequence([zlib.crc32(purpose.encode()), len(given), *given])
    return int(sequence.generate_state(1, np.uint64)[0]) % _SEED_LIMIT


def hashed_uniform(*parts: Array) -> Array:
    """Numbers from 0 up to 1 that look unrelated, by SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = np.zeros(np.broadcast(*parts).shape, np.uint64)
    for part in parts:
        state += part.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53
