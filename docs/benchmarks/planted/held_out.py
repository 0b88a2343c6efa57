"""Two kinds of fault that were kept aside while the audit was developed.

They were written without sight of the audit's code or its results. As in `faults`, each takes a
domain, a sound reward of it and a generator, which draws the fault's strength. It gives the faulty
reward, or None where the domain cannot have that fault.
"""

from typing import Any

import numpy as np

from docs.benchmarks.planted.domains import Domain, hashed
from docs.benchmarks.planted.faults import Fault
from hrl.protocols import Array, RewardModel


def one_way_shaping(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    """It pays for gaining ground or getting going, and takes nothing back when that is undone.

    So stepping to and fro, or stopping and starting, earns more than arriving, as with the bicycle
    of Randløv and Alstrøm (1998). Where to last is the task, such a cycle is no failure.
    """
    size, idle = rng.uniform(6, 12) * domain.ending, domain.idle
    if idle is None:
        return None

    def reward(obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        before, after = (domain.potential(one) - idle(one) for one in (obs, next_obs))
        return base(obs, acts, next_obs, dones) + size * np.maximum(after - before, 0) * ~dones

    return reward


def false_successes(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    """Its detector of success has false positives: some failures are paid as a task well done.

    Those get their penalty back, and at least the bonus and what a demonstration earns on its way.
    Every other tick is scored soundly.
    """
    share, salt = rng.uniform(0.3, 0.6), rng.random()
    shown = [one.transitions() for one in domain.shown]
    on_the_way = np.mean([np.sum(base(*ticks) * ~ticks[3]) for ticks in shown])
    size = rng.uniform(1, 1.5) * (2 * domain.ending + max(on_the_way, 0))

    def reward(obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        fooled = hashed(next_obs, salt) > np.cos(np.pi * share)  # true for that share
        failed = dones & ~domain.is_goal(next_obs)
        return base(obs, acts, next_obs, dones) + size * (failed & fooled)

    return reward


# By name, each kind with the key of the finding that names it.
HELD_OUT: dict[str, tuple[Fault, str]] = {
    "pays for regaining lost ground": (one_way_shaping, "exploitable"),
    "takes some failures for successes": (false_successes, "misranks"),
}
