"""`Untrained`: a network with random weights, whose figures show what chance alone gives."""

import numpy as np
import torch
from torch import nn

from discriminators.audit.distance import downsampled
from discriminators.audit.episodes import Evidence
from hrl.networks.layers import seeded
from hrl.protocols import Array
from hrl.transitions import Transitions

_HIDDEN, _FITTED_EPISODES, _MOST_CLASSES = 32, 10, 256


class Untrained:
    """A `RewardModel` of a tick's observation and action, which are standardised as usual."""

    def __init__(self, evidence: Evidence, seed: int) -> None:
        episodes = [*evidence.finishing[:_FITTED_EPISODES], *evidence._noisiest[:_FITTED_EPISODES]]
        obs, acts, *_ = Transitions.concatenate([one.transitions() for one in episodes])
        is_discrete = acts.ndim == 1 and acts.dtype.kind in "iu"
        self._classes = np.unique(acts)[:_MOST_CLASSES] if is_discrete else None
        values = self._values(obs, acts)
        self._mean, self._std = values.mean(axis=0), values.std(axis=0) + np.float32(1e-6)
        with seeded(seed):
            layers = nn.Linear(values.shape[1], _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1)
        self._net = nn.Sequential(*layers).requires_grad_(False)

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        inputs = ((self._values(obs, acts) - self._mean) / self._std).clip(-10, 10)
        return self._net(torch.from_numpy(inputs))[:, 0].numpy()

    expert_logits = __call__

    def _values(self, obs: Array, acts: Array) -> Array:
        acts = acts if self._classes is None else acts[:, None] == self._classes
        return np.concatenate([downsampled(obs), downsampled(acts)], axis=1, dtype=np.float32)
