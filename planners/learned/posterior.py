"""The forward-backward pass, which says how likely each option is to have run at each tick.

The model is that of Fox et al. (2017). At a tick the running option k takes the action with the
chance `fit`. It then ends with the chance `stop`, and the next is drawn with the chances `start`,
which may draw k again. Episodes that follow one another form one chain, since at an episode's last
tick every option ends.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.protocols import Array
from hrl.runtime.compiling import kernel


class Chain(NamedTuple):
    """The factors of a labelling's weight. Each is `(ticks, options)`.

    Attributes:
        fit: of the tick's action, if the option is running.
        start: of the option, if one begins at this tick.
        stop: of the option's ending after this tick.
        stay: of its going on. It is 1 − `stop`, unless an ending has a cost.
    """

    fit: Array
    start: Array
    stop: Array
    stay: Array


class Posterior(NamedTuple):
    """The chances, each `(ticks, options)`, that an option `runs`, `begins` or `ends` at a tick.

    `log_weight` is the logarithm of the summed weight of all labellings.
    """

    runs: Array
    begins: Array
    ends: Array
    log_weight: float


def posterior(chain: Chain) -> Posterior:
    """Weigh all labellings of a chain. The option of its last tick must end there."""
    chain = Chain(*(np.ascontiguousarray(one, np.float64) for one in chain))
    runs, begins, ends = np.empty((3, *chain.fit.shape))
    sums = np.empty(len(runs))
    _forward(chain, runs, begins, sums)
    last = float(runs[-1] @ chain.stop[-1])
    _backward(chain, runs, begins, ends, sums, np.full(runs.shape[1], 1 / last), 1 / last)
    return Posterior(runs, begins, ends, float(np.log(sums).sum()) + math.log(last))


@kernel
def _forward(chain: Chain, runs: Array, begins: Array, sums: Array) -> None:
    """Fill in the chances given the ticks so far, and the `sums` by which they were divided."""
    stopped = 1.0
    for tick in range(len(runs)):
        sums[tick] = 0.0
        for k in range(runs.shape[1]):
            stayed = runs[tick - 1, k] * chain.stay[tick - 1, k] if tick else 0.0
            begins[tick, k] = chain.fit[tick, k] * stopped * chain.start[tick, k]
            runs[tick, k] = chain.fit[tick, k] * stayed + begins[tick, k]
            sums[tick] += runs[tick, k]
        stopped = 0.0
        for k in range(runs.shape[1]):
            runs[tick, k] /= sums[tick]
            begins[tick, k] /= sums[tick]
            stopped += runs[tick, k] * chain.stop[tick, k]


@kernel
def _backward(
    chain: Chain, runs: Array, begins: Array, ends: Array, sums: Array, kept: Array, anew: float
) -> None:
    """Let the later ticks count too.

    `kept[k]` is their weight if option k goes on after this tick, and `anew` if an option begins.
    """
    for tick in range(len(runs) - 1, -1, -1):
        before = 0.0
        for k in range(runs.shape[1]):
            stays = chain.stay[tick, k] * kept[k] if tick + 1 < len(runs) else 0.0
            stops = chain.stop[tick, k] * anew
            ends[tick, k] = runs[tick, k] * stops
            runs[tick, k] *= stays + stops
            begins[tick, k] *= stays + stops
            kept[k] = chain.fit[tick, k] * (stays + stops) / sums[tick]
            before += chain.start[tick, k] * kept[k]
        anew = before
