"""Behavioural cloning: fitting a policy to an expert's options by maximum likelihood."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from hrl.demonstrations import ExpertDecisions
from hrl.learners.policies import OptionsPolicy
from hrl.networks.chunks import in_chunks
from hrl.networks.memory import SequenceLayout
from hrl.protocols import Array
from hrl.runtime.arrays import decision_ticks

_BATCH_SIZE = 256
_STEPS_PER_RANKING = 1000
_LEAST_PRIORITY = 0.01


def fit_to_expert(
    policy: OptionsPolicy,
    expert: ExpertDecisions,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
    prioritized: bool,
) -> None:
    """Take `steps` Adam steps on `cloning_loss`, at a learning rate that falls linearly to 0."""
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    losses = _prioritized_losses(policy, expert, rng) if prioritized and not policy.memory else None
    for step in range(steps):
        update_learning_rate(optimizer, learning_rate * (1.0 - step / steps))
        optimizer.zero_grad()
        with policy._training_mode():
            (next(losses) if losses else cloning_loss(policy, expert, rng)).backward()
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
    return -_log_prob(policy, expert.obs[rows], expert.option[rows], past).mean()


def _prioritized_losses(
    policy: OptionsPolicy, expert: ExpertDecisions, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Estimates of `cloning_loss` by importance sampling (Katharopoulos and Fleuret 2018).

    A decision is drawn in proportion to √(1 − π(o | s)), and its loss is divided by that priority.
    """
    while True:
        log_prob = in_chunks(partial(_log_prob, policy), expert.obs, expert.option)
        wrong = -log_prob.clamp(max=0).expm1().cpu().numpy().astype(np.float64)
        priority = np.sqrt(wrong) + _LEAST_PRIORITY
        chances = priority / priority.sum()
        for rows in rng.choice(len(chances), (_STEPS_PER_RANKING, _BATCH_SIZE), p=chances):
            weights = policy.tensor(1 / (len(chances) * chances[rows]).astype(np.float32))
            yield -(weights * _log_prob(policy, expert.obs[rows], expert.option[rows])).mean()


def _log_prob(
    policy: OptionsPolicy, obs: Array, options: Array, past: SequenceLayout | None = None
) -> Tensor:
    return policy.log_prob(policy.inputs(obs), policy.tensor(options), past)


def _episodes(expert: ExpertDecisions, rng: np.random.Generator) -> tuple[Array, SequenceLayout]:
    """The rows of `expert` for random whole episodes, until they fill a batch.

    Every tick has a label, but a policy decides only where the option before has ended. So an
    episode's rows skip ahead by each option's duration.
    """
    bounds = np.append(0, np.flatnonzero(expert.ended & (expert.duration == 1)) + 1)
    rows, lengths = list[int](), list[int]()
    while len(rows) < _BATCH_SIZE:
        episode = rng.integers(len(bounds) - 1)
        start, end = bounds[episode : episode + 2]
        ticks = decision_ticks(expert.duration[start:end])
        rows.extend(start + ticks)
        lengths.append(len(ticks))
    return np.array(rows), SequenceLayout(np.array(lengths))
