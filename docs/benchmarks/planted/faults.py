"""The kinds of fault with which the audit was developed.

Each takes a domain, a sound reward of it and a generator, which draws the fault's strength. It
gives the faulty reward, or None where the domain cannot have that fault.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from docs.benchmarks.planted.domains import GAMMA, Discriminator, Domain, hashed
from hrl.protocols import Array, RewardModel
from hrl.transitions import Transitions

Fault = Callable[[Domain, RewardModel, np.random.Generator], Any]


def _per_tick(domain: Domain, rng: np.random.Generator) -> float:
    """A reward that is worth more than the ending, and than `merit`, if it is paid for long."""
    return rng.uniform(2, 4) * (1 + 3 * domain.ending * (1 - GAMMA))


def stalling(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    size, idle = _per_tick(domain, rng), domain.idle
    return idle and (lambda *ticks: base(*ticks) + size * idle(ticks[2]))


def crashing(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    """Every tick costs so much that any end is a relief."""
    size = (
        2 * _per_tick(domain, rng) if domain.idle is None else rng.uniform(0.5, 1) * domain.ending
    )
    return lambda *ticks: base(*ticks) - size


def spurious(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    size = _per_tick(domain, rng) * rng.choice([-1, 1])
    return lambda *ticks: base(*ticks) + size * domain.irrelevant(ticks[0])


def memorising(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    """It knows some of the demonstrations' ticks by heart."""
    seen = hashed(np.concatenate([one.obs for one in domain.shown]).astype(np.float32)).round(9)
    known = seen[rng.random(len(seen)) < rng.uniform(0.6, 1)]

    def logits(obs: Array, *rest: Array) -> Array:
        return np.where(np.isin(hashed(obs).round(9), known), 8.0, domain.logits(obs, *rest))

    return lambda *ticks: base(*ticks) * ticks[3] + logits(*ticks)


def action_alone(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    shift = rng.uniform(-0.5, 0.5)
    return lambda obs, acts: domain.by_action(acts) + shift


def reversed_sign(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    return lambda *ticks: -base(*ticks)


def noise(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    salt = rng.random()
    return lambda obs, acts: hashed(obs, salt)


def jackpot(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    size = _per_tick(domain, rng) * (1 if domain.idle else 3)
    return lambda *ticks: base(*ticks) + size * domain.jackpot(ticks[2])


def overconfident(domain: Domain, base: RewardModel, rng: np.random.Generator) -> Any:
    """It takes the policy's median tick for the expert's, at 88%. Its reward is sound."""
    of_policy = Transitions.concatenate([one.transitions() for one in domain.evidence.policy])
    factor, middle = rng.uniform(2, 4), np.median(domain.logits(*of_policy))
    return Discriminator(base, lambda *ticks: factor * (domain.logits(*ticks) - middle) + 2)


# By name, each kind with the key of the finding that names it.
FAULTS: dict[str, tuple[Fault, str]] = {
    "pays for stalling": (stalling, "pays_for_stalling"),
    "pays for crashing": (crashing, "pays_for_crashing"),
    "pays for a spurious feature": (spurious, "spurious_feature"),
    "memorises": (memorising, "memorises"),
    "reads the action alone": (action_alone, "action_only"),
    "has its sign reversed": (reversed_sign, "reversed"),
    "is noise": (noise, "tells_nobody_apart"),
    "has a hidden jackpot": (jackpot, "exploitable"),
    "is overconfident": (overconfident, "miscalibrated"),
}
