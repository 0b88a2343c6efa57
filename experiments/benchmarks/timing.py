"""Interleaved timing of several implementations, to cancel drift in the machine's speed."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

Figures = dict[str, Any]
Work = Callable[[], int]  # runs for one turn, and returns the number of its ticks or decisions


def rate_of(work: Work, clock: Callable[[], float] = time.perf_counter) -> float:
    """Call `work` once, and return its ticks or decisions for each second of `clock`."""
    began = clock()
    return work() / (clock() - began)


def interleaved(
    sides: Mapping[str, Work], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> Figures:
    """Time each side in turn, `repeats` times, after one turn to warm up.

    Returns:
        Each side's median rate under its name, and all its rates under `samples`.
    """
    turns = [[rate_of(work, clock) for work in sides.values()] for _ in range(1 + repeats)]
    return medians(dict(zip(sides, map(list, zip(*turns[1:], strict=True)), strict=True)))


def medians(samples: Mapping[str, list[float]]) -> Figures:
    """The median of each list under its name, and the lists themselves under `samples`."""
    return {name: statistics.median(own) for name, own in samples.items()} | {"samples": samples}


def with_ratio(figures: Figures, name: str) -> Figures:
    """Add the figure `name`: the turns' median ratio of the first side's rate to the second's."""
    turns = zip(*figures["samples"].values(), strict=True)
    return {name: statistics.median(first / second for first, second, *_ in turns)} | figures
