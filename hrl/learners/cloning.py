"""Behavioural cloning: fitting a policy to an expert's options by maximum likelihood."""

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from hrl.demonstrations import ExpertDecisions
from hrl.learners.policies import OptionsPolicy
from hrl.networks.memory import SequenceLayout
from hrl.protocols import Array

_BATCH_SIZE = 256


def fit_to_expert(
    policy: OptionsPolicy,
    expert: ExpertDecisions,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> None:
    """Take `steps` Adam steps on `cloning_loss`, at a learning rate that falls linearly to 0."""
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    for step in range(steps):
        update_learning_rate(optimizer, learning_rate * (1.0 - step / steps))
        optimizer.zero_grad()
        with policy._training_mode():
            cloning_loss(policy, expert, rng).backward()
            optimizer.step()


def cloning_loss(
    policy: OptionsPolicy, expert: ExpertDecisions, rng: np.random.Generator
) -> Tensor:
    """The loss of behavioural cloning (Pomerleau 1991) on a random batch of the expert's decisions.

        loss = −mean of log π(o | s)

    Here o is the option with which the planner has labelled the expert's observation s. π has no
    mask, since the expert had no shield. For a policy with memory, the batch is whole episodes.
    """
    if policy.memory:
        rows, past = _episodes(expert, rng)
    else:
        rows, past = rng.integers(len(expert.obs), size=_BATCH_SIZE), None
    x, options = policy.inputs(expert.obs[rows]), policy.tensor(expert.option[rows])
    return -policy.log_prob(x, options, past).mean()


def _episodes(expert: ExpertDecisions, rng: np.random.Generator) -> tuple[Array, SequenceLayout]:
    """The rows of `expert` for random whole episodes, until they fill a batch.

    Every tick has a label, but a policy decides only where the option before has ended. So an
    episode's rows skip ahead by each option's duration.
    """
    last_ticks = np.flatnonzero(expert.ended & (expert.duration == 1))
    starts, rows, lengths = np.append(0, last_ticks[:-1] + 1), list[int](), list[int]()
    while len(rows) < _BATCH_SIZE:
        chain = [rng.choice(starts)]
        while not expert.ended[chain[-1]]:
            chain.append(chain[-1] + expert.duration[chain[-1]])
        rows += chain
        lengths.append(len(chain))
    return np.array(rows), SequenceLayout(np.array(lengths))
