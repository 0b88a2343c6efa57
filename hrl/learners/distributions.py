"""The probability distributions of PPO's choices, one for each kind of action space.

Their methods take the actor's `output`, `(rows, size)`, and a `mask`, `(rows, options)`. Only
`Categorical` reads the mask, since only a Discrete space can hold options.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.networks.devices import to_device

MASKED_LOGIT = -1e9  # finite, so that probability 0 times its logarithm is 0

LogProbAndEntropy = tuple[Tensor, Tensor]


class Distribution(ABC):
    """A distribution over choices, given the actor's output.

    Attributes:
        size: how many numbers the actor gives for each row.
    """

    size: int

    @abstractmethod
    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        """The log-probability of `choices`, and the entropy, both `(rows,)`."""

    @abstractmethod
    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        """The likeliest choices, `(rows, *space.shape)`."""

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        """What to add to `output` so that its `mode` is a random draw.

        For categorical logits this is Gumbel noise (the Gumbel-max trick).
        """
        return to_device(rng.gumbel(size=output.shape), output.device)


class Categorical(Distribution):
    """A softmax over the options that the mask allows. The output is their logits."""

    def __init__(self, space: gym.spaces.Discrete) -> None:
        self.size = int(space.n)

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        logits = output if mask is None else torch.where(mask, output, MASKED_LOGIT)
        return _categorical(logits, choices)

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        return output.masked_fill(~mask, -math.inf).argmax(dim=1)


class MultiCategorical(Distribution):
    """An independent categorical distribution for each entry of a MultiDiscrete."""

    def __init__(self, space: gym.spaces.MultiDiscrete) -> None:
        self._shape, self._classes = space.shape, space.nvec.ravel().tolist()
        self._starts, self.size = space.start.ravel().tolist(), sum(self._classes)

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        columns = choices.reshape(len(output), len(self._classes)).long().T
        entries = zip(output.split(self._classes, dim=1), columns, self._starts, strict=True)
        parts = [_categorical(logits, column - start) for logits, column, start in entries]
        log_prob, entropy = (torch.stack(part).sum(dim=0) for part in zip(*parts, strict=True))
        return log_prob, entropy

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        entries = zip(output.split(self._classes, dim=1), self._starts, strict=True)
        best = [logits.argmax(dim=1) + start for logits, start in entries]
        return torch.stack(best, dim=1).reshape(len(output), *self._shape)


class Bernoulli(Distribution):
    """An independent Bernoulli distribution for each entry of a MultiBinary."""

    def __init__(self, space: gym.spaces.MultiBinary) -> None:
        self._shape, self.size = space.shape, math.prod(space.shape)

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        cross_entropy = nn.functional.binary_cross_entropy_with_logits
        log_prob = -cross_entropy(output, choices.reshape(output.shape).float(), reduction="none")
        entropy = cross_entropy(output, output.sigmoid(), reduction="none")
        return log_prob.sum(dim=1), entropy.sum(dim=1)

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        return (output > 0).to(torch.int8).reshape(len(output), *self._shape)

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        return to_device(rng.logistic(size=output.shape), output.device)


class Gaussian(Distribution):
    """A diagonal Gaussian for a Box, whose mean is the output.

    `log_std`, `(size,)`, is the same for every observation.
    """

    def __init__(self, space: gym.spaces.Box, log_std: Tensor) -> None:
        self._shape, self._log_std, self.size = space.shape, log_std, len(log_std)

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        deviation = (choices.reshape(output.shape) - output) * torch.exp(-self._log_std)
        normalizer = (self._log_std + 0.5 * math.log(2 * math.pi)).sum()
        entropy = normalizer + 0.5 * self.size
        return -0.5 * deviation.square().sum(dim=1) - normalizer, entropy.expand(len(output))

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        return output.reshape(len(output), *self._shape)

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        return self._log_std.exp() * to_device(rng.normal(size=output.shape), output.device)


def distribution_for(space: Any, log_std: Tensor | None) -> Distribution:
    """The distribution for an action space. `log_std` is given for a Box, and only for a Box."""
    if log_std is not None:
        return Gaussian(space, log_std)
    if isinstance(space, gym.spaces.Discrete):
        return Categorical(space)
    if isinstance(space, gym.spaces.MultiBinary):
        return Bernoulli(space)
    return MultiCategorical(space)


def _categorical(logits: Tensor, choices: Tensor) -> LogProbAndEntropy:
    log_p = logits.log_softmax(dim=1)
    return log_p.gather(1, choices[:, None])[:, 0], -(log_p.exp() * log_p).sum(dim=1)
