"""Taking turns, so that a machine's changing speed hits every side alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

Figures = dict[str, Any]
Work = Callable[[], int]  # does some, and says how many ticks or decisions that was


def rate_of(work: Work, clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    return work() / (clock() - began)


def interleaved(
    sides: Mapping[str, Work], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> Figures:
    """Each side's median rate, and under `samples` all of them. A first turn is not counted."""
    turns = [[rate_of(work, clock) for work in sides.values()] for _ in range(1 + repeats)]
    return medians(dict(zip(sides, map(list, zip(*turns[1:], strict=True)), strict=True)))


def medians(samples: Mapping[str, list[float]]) -> Figures:
    return {name: statistics.median(own) for name, own in samples.items()} | {"samples": samples}


def with_ratio(figures: Figures, name: str) -> Figures:
    """The median, over the turns, of the first side's rate over the second's."""
    turns = zip(*figures["samples"].values(), strict=True)
    return {name: statistics.median(first / second for first, second in turns)} | figures
