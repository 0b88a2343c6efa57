"""Behavioural cloning."""

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from hrl.demonstrations import ExpertDecisions
from hrl.learners.policies import OptionsPolicy
from hrl.networks.memory import Past
from hrl.protocols import Array

_BATCH = 256


def fit_to_expert(
    policy: OptionsPolicy,
    expert: ExpertDecisions,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> None:
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    for step in range(steps):
        update_learning_rate(optimizer, learning_rate * (1.0 - step / steps))
        optimizer.zero_grad()
        with policy._updating():
            cloning_loss(policy, expert, rng).backward()
            optimizer.step()


def cloning_loss(
    policy: OptionsPolicy, expert: ExpertDecisions, rng: np.random.Generator
) -> Tensor:
    """On a batch of the expert's decisions, or with memory of its whole episodes."""
    rows, past = (
        _episodes(expert, rng)
        if policy.memory
        else (rng.integers(len(expert.obs), size=_BATCH), None)
    )
    x, options = policy.inputs(expert.obs[rows]), policy.tensor(expert.option[rows])
    return -policy.log_prob(x, options, past).mean()


def _episodes(expert: ExpertDecisions, rng: np.random.Generator) -> tuple[Array, Past]:
    """Every tick has a label, but a policy decides only where the option before has ended."""
    last_ticks = np.flatnonzero(expert.ended & (expert.duration == 1))
    starts, rows, lengths = np.append(0, last_ticks[:-1] + 1), list[int](), list[int]()
    while len(rows) < _BATCH:
        chain = [rng.choice(starts)]
        while not expert.ended[chain[-1]]:
            chain.append(chain[-1] + expert.duration[chain[-1]])
        rows += chain
        lengths.append(len(chain))
    return np.array(rows), Past(np.array(lengths))
