"""The probability distributions of a policy's choices, one for each kind of action space.

Their methods take the actor's `output`, `(rows, size)`, and a `mask`, `(rows, options)`. Only the
distributions over options read the mask.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.networks.devices import to_device
from hrl.spaces import Choices

_MASKED_LOGIT = -1e9  # finite, so that probability 0 times its logarithm is 0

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

    def log_prob(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> Tensor:
        """The log-probability of `choices`, `(rows,)`."""
        return self.evaluate(output, mask, choices)[0]

    def sample(
        self, output: Tensor, mask: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Random choices, and their log-probabilities."""
        choices = self.mode(output + self.noise(rng, output), mask)
        return choices, self.log_prob(output, mask, choices)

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
        return _categorical(masked(output, mask), choices)

    def log_prob(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> Tensor:
        return masked(output, mask).log_softmax(dim=1).gather(1, choices[:, None])[:, 0]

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
        return torch.stack(best, dim=1).reshape(output.shape[0], *self._shape)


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
        return (output > 0).to(torch.int8).reshape(output.shape[0], *self._shape)

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        return to_device(rng.logistic(size=output.shape), output.device)


class Gaussian(Distribution):
    """A diagonal Gaussian for a Box, whose mean is the output.

    `log_std`, `(size,)`, is the same for every observation. With `units`, `(size,)`, the mean is
    the output times those.
    """

    def __init__(self, space: gym.spaces.Box, log_std: Tensor, units: Tensor | None = None) -> None:
        self._units = 1.0 if units is None else units
        self._shape, self._log_std, self.size = space.shape, log_std, len(log_std)

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        deviation = (choices.reshape(output.shape) - output * self._units) * torch.exp(
            -self._log_std
        )
        normalizer = (self._log_std + 0.5 * math.log(2 * math.pi)).sum()
        entropy = normalizer + 0.5 * self.size
        return -0.5 * deviation.square().sum(dim=1) - normalizer, entropy.expand(len(output))

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        return (output * self._units).reshape(output.shape[0], *self._shape)

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        return (
            self._log_std.exp()
            / self._units
            * to_device(rng.normal(size=output.shape), output.device)
        )


class Parameterised(Distribution):
    """For `Choices`: a softmax over the allowed options, and a Gaussian for each one's parameter.

    The output holds the logits, and then the means. Those and `log_std` count from the middle of
    the bounds, in half their distance. Only the chosen option's parameter counts in a probability.
    The entropy is that of the options, plus the mean of that of their parameters.
    """

    def __init__(self, space: Choices, log_std: Tensor) -> None:
        self._count, self._log_std, self.size = space.n, log_std, space.n + len(log_std)
        low, high = space.low[1:], space.high[1:]
        self._middle, self._reach, self._owners = (
            to_device(one, log_std.device)
            for one in (low / 2 + high / 2, high / 2 - low / 2, space.owners)
        )

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        logits, means = output[:, : self._count], output[:, self._count :]
        log_prob, entropy = _categorical(masked(logits, mask), numbers := choices[:, 0].long())
        deviation = ((choices[:, 1:] - self._middle) / self._reach - means) / self._log_std.exp()
        normalizer = self._log_std + 0.5 * math.log(2 * math.pi)
        own = (0.5 * deviation.square() + normalizer) * (self._owners == numbers[:, None])
        return log_prob - own.sum(dim=1), entropy + (normalizer + 0.5).sum() / self._count

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        numbers = output[:, : self._count].masked_fill(~mask, -math.inf).argmax(dim=1, keepdim=True)
        parameters = self._middle + self._reach * output[:, self._count :]
        return torch.cat([numbers.to(output.dtype), parameters], dim=1)

    def noise(self, rng: np.random.Generator, output: Tensor) -> Tensor:
        normal = to_device(rng.normal(size=(len(output), len(self._log_std))), output.device)
        gumbel = super().noise(rng, output[:, : self._count])
        return torch.cat([gumbel, self._log_std.exp() * normal], dim=1)


class SquashedGaussian(Distribution):
    """SAC's distribution for a bounded Box: tanh of a diagonal Gaussian, stretched to the bounds.

    The output holds the Gaussian's means, and then the logarithms of its standard deviations.
    Densities are those of the squashed action in (−1, 1), so they do not depend on the Box's units.
    The entropy has no closed form, and is estimated as minus the log-density. The median stands in
    for the mode.
    """

    _LOG_STD_RANGE = -5.0, 2.0
    _EDGE = 0.999  # an action on the bound would need an infinite mean

    def __init__(self, space: gym.spaces.Box) -> None:
        self._shape, self.size = space.shape, 2 * math.prod(space.shape)
        low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
        self._middle, self._reach = np.array([high + low, high - low], np.float32) / 2

    def squashed_sample(self, output: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A squashed action `(rows, entries)` through which gradients pass, and its log-density."""
        mean, log_std = self._split(output)
        noise = to_device(rng.standard_normal(mean.shape, np.float32), output.device)
        unsquashed = torch.addcmul(mean, log_std.exp(), noise)
        return unsquashed.tanh(), self._log_density(unsquashed, noise, log_std)

    def sample(
        self, output: Tensor, mask: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        action, log_density = self.squashed_sample(output, rng)
        return self._to_actions(action), log_density

    def evaluate(self, output: Tensor, mask: Tensor | None, choices: Tensor) -> LogProbAndEntropy:
        mean, log_std = self._split(output)
        unsquashed = self.to_squashed(choices).clamp(-self._EDGE, self._EDGE).atanh()
        log_density = self._log_density(unsquashed, (unsquashed - mean) / log_std.exp(), log_std)
        return log_density, -log_density

    def mode(self, output: Tensor, mask: Tensor) -> Tensor:
        return self._to_actions(self._split(output)[0].tanh())

    def _to_actions(self, squashed: Tensor) -> Tensor:
        """From (−1, 1) to the Box, `(rows, *space.shape)`."""
        middle, reach = (to_device(one, squashed.device) for one in (self._middle, self._reach))
        return torch.addcmul(middle, reach, squashed).reshape(squashed.shape[0], *self._shape)

    def to_squashed(self, actions: Tensor) -> Tensor:
        """From the Box to (−1, 1). An action beyond the Box counts as on its bound."""
        middle, reach = (to_device(one, actions.device) for one in (self._middle, self._reach))
        offsets = actions.reshape(len(actions), -1) - middle
        return (offsets / reach.clamp(min=1e-12)).clamp(-1.0, 1.0)

    def _split(self, output: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = output.chunk(2, dim=1)
        return mean, log_std.clamp(*self._LOG_STD_RANGE)

    @staticmethod
    def _log_density(unsquashed: Tensor, noise: Tensor, log_std: Tensor) -> Tensor:
        """log N(u) − Σ log(1 − tanh²u), where log(1 − tanh²u) = log 4 + 2u − 2 softplus(2u)."""
        slope = 2.0 * (unsquashed - nn.functional.softplus(2.0 * unsquashed))
        constant = 0.5 * math.log(2 * math.pi) + math.log(4.0)
        return -(0.5 * noise.square() + constant + log_std + slope).sum(dim=1)


def distribution_for(
    space: Any, log_std: Tensor | None = None, units: Tensor | None = None
) -> Distribution:
    """The distribution for an action space. `log_std` is given for a Box, and only for a Box."""
    if log_std is not None and isinstance(space, Choices):
        return Parameterised(space, log_std)
    if log_std is not None:
        return Gaussian(space, log_std, units)
    if isinstance(space, gym.spaces.Discrete):
        return Categorical(space)
    if isinstance(space, gym.spaces.MultiBinary):
        return Bernoulli(space)
    return MultiCategorical(space)


def masked(logits: Tensor, mask: Tensor | None) -> Tensor:
    """`logits`, changed so that a softmax gives probability 0 to whatever `mask` rules out."""
    return logits if mask is None else torch.where(mask, logits, _MASKED_LOGIT)


def mean_option(logits: Tensor, mask: Tensor, row_length: int) -> Tensor:
    """The allowed option that is nearest to the mean of softmax(`logits`), for each row of both.

    With a `row_length` above 1 the options form a grid. The mean then picks one of its rows, and
    the mean within that row an option.
    """
    places = torch.arange(mask.shape[1], dtype=logits.dtype, device=mask.device)
    for scale in ([places // row_length] if row_length > 1 else []) + [places]:
        mean = logits.masked_fill(~mask, -math.inf).softmax(dim=1) @ scale
        nearest = (scale - mean[:, None]).abs().neg().masked_fill(~mask, -math.inf).argmax(dim=1)
        mask = mask & (scale == scale[nearest][:, None])
    return nearest


def _categorical(logits: Tensor, choices: Tensor) -> LogProbAndEntropy:
    log_p = logits.log_softmax(dim=1)
    return log_p.gather(1, choices[:, None])[:, 0], -(log_p.exp() * log_p).sum(dim=1)
