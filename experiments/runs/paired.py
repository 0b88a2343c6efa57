"""The difference between two drivers that were tested on the same vehicles, with its interval."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.bootstrap import central_interval

_RESAMPLES = 2000
_VEHICLE = ["location", "recording", "track_id"]

# Each metric's value for every vehicle, and the function of their mean that gives the metric.
_METRICS: dict[str, tuple[Callable[[pd.DataFrame], pd.Series], Callable[[Array], Array]]] = {
    "arrival_rate": (lambda episodes: episodes["outcome"] == "arrived", np.asarray),
    "rwse_10s_all_m": (lambda episodes: episodes["error_10s_all_m"] ** 2, np.sqrt),
}


class Difference(NamedTuple):
    """A difference, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def paired_difference(metric: str, ours: Sequence[Path], theirs: Sequence[Path]) -> Difference:
    """The mean of a metric over our runs, less that over theirs.

    Each resample draws one set of vehicles for both sides, and each side's runs by themselves.

    Args:
        metric: `arrival_rate` or `rwse_10s_all_m`.
        ours: the folders of one driver's runs, one for each seed.
        theirs: those of the other.
    """
    of_vehicles, of_mean = _METRICS[metric]
    tables = [pd.read_csv(run / "episodes.csv", index_col=_VEHICLE) for run in (*ours, *theirs)]
    if any(set(table.index) != set(tables[0].index) for table in tables):
        raise InputError("a paired difference expected runs that were tested on the same vehicles")
    values = pd.concat(map(of_vehicles, tables), axis=1).dropna().to_numpy(float)
    sides, rng = np.split(np.arange(len(tables)), [len(ours)]), np.random.default_rng(0)

    def difference(vehicles: Array, our_runs: Array, their_runs: Array) -> float:
        of_runs = of_mean(vehicles.mean(axis=0))
        return float(of_runs[our_runs].mean() - of_runs[their_runs].mean())

    def drawn(rows: Array) -> Array:
        return rng.choice(rows, len(rows))

    resampled = [difference(drawn(values), *map(drawn, sides)) for _ in range(_RESAMPLES)]
    return Difference(difference(values, *sides), *central_interval(np.array(resampled)))
