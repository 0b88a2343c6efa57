"""How PPO goes through a round's decisions: one by one, or with memory in sequences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hrl.learners.actor_critic import ActorCritic
from hrl.networks.chunks import in_chunks
from hrl.networks.memory import Past
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges, successors
from hrl.transitions import Decisions

States = dict[int, Tensor]  # by stream, the actor's and the critic's within a running episode


class Batch(NamedTuple):
    rows: Tensor
    actor: Past | None = None
    critic: Past | None = None


class Singles:
    def __init__(self, policy: ActorCritic, decisions: Decisions) -> None:
        self._policy, self._decisions = policy, decisions
        self._following = successors(decisions.stream)
        self._last = (self._following < 0) | decisions.ended  # whose next value is no record's

    def values(self, x: Tensor) -> tuple[Array, Array]:
        """Of each decision's observation, and of its next one."""
        last_x = self._policy.inputs(self._decisions.next_obs[self._last])
        values, last_values = (part.cpu().numpy() for part in self._values(x, last_x))
        next_values = values[self._following]
        next_values[self._last] = last_values
        return values, next_values

    def log_probs(self, *columns: Tensor) -> Tensor:
        return in_chunks(lambda *chunk: self._policy.evaluate(*chunk)[0], *columns)

    def shuffled(self, rng: np.random.Generator, count: int) -> Iterator[Batch]:
        return map(Batch, self._policy.tensor(rng.permutation(len(self._decisions))).chunk(count))

    def _values(self, x: Tensor, last_x: Tensor) -> tuple[Tensor, Tensor]:
        return in_chunks(self._policy.value, x), in_chunks(self._policy.value, last_x)


class Sequences(Singles):
    """A sequence is what one round holds of one episode. `decisions` are sorted by stream.

    The memory's states are worked out again from the records, so that records from anywhere will
    do. `states` has them from the round before, and gets them for the next.
    """

    @torch.no_grad()
    def __init__(
        self, policy: ActorCritic, decisions: Decisions, x: Tensor, states: States
    ) -> None:
        super().__init__(policy, decisions)
        ends = np.flatnonzero(self._last)
        self._lengths = np.diff(ends, prepend=-1)
        self._starts, streams = ends + 1 - self._lengths, decisions.stream[ends].tolist()
        blank = torch.zeros(2, 2 * policy.memory, device=x.device)
        self._before = torch.stack([states.pop(stream, blank).to(x.device) for stream in streams])
        self._whole = self._batch(np.arange(len(ends)))
        networks = zip((policy.actor, policy.critic), self._whole[1:], strict=True)
        after: Any = [network.recall(x, past=past)[1] for network, past in networks]
        self._after = torch.stack(after, dim=1)
        for number in np.flatnonzero(~decisions.ended[ends]):
            states[streams[number]] = self._after[number]

    @torch.no_grad()
    def log_probs(self, *columns: Tensor) -> Tensor:
        x, mask, options = columns
        return self._policy.evaluate(x, mask, options, self._whole.actor)[0]

    def shuffled(self, rng: np.random.Generator, count: int) -> Iterator[Batch]:
        order = rng.permutation(len(self._lengths))
        return map(self._batch, np.array_split(order, min(count, len(order))))

    @torch.no_grad()
    def _values(self, x: Tensor, last_x: Tensor) -> tuple[Tensor, Tensor]:
        one_more = Past(np.ones_like(self._lengths), self._after[:, 1])
        return self._policy.value(x, self._whole.critic), self._policy.value(last_x, one_more)

    def _batch(self, chosen: Array) -> Batch:
        lengths, before = self._lengths[chosen], self._before[chosen]
        rows = self._policy.tensor(index_ranges(self._starts[chosen], lengths))
        return Batch(rows, Past(lengths, before[:, 0]), Past(lengths, before[:, 1]))
