"""PPO's minibatches: of single decisions, or of whole sequences for a policy with memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hrl.learners.actor_critic import ActorCritic
from hrl.networks.chunks import in_chunks
from hrl.networks.memory import SequenceLayout
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges, successors
from hrl.transitions import Decisions

MemoryStates = dict[int, Tensor]
"""By stream, the states of actor and critic in its running episode, `(2, state size)`."""


class Minibatch(NamedTuple):
    """Some of a round's decisions.

    Attributes:
        rows: `(rows,)` their indices in the round.
        actor: with memory, how the rows form sequences, and the actor's state before each.
        critic: the same for the critic.
    """

    rows: Tensor
    actor: SequenceLayout | None = None
    critic: SequenceLayout | None = None


class Minibatches:
    """Evaluates a policy without memory on one round's decisions, and splits them at random.

    An argument `x` is `policy.inputs` of the observations of all the round's decisions.
    """

    def __init__(self, policy: ActorCritic, decisions: Decisions) -> None:
        self._policy, self._decisions = policy, decisions
        self._following = successors(decisions.stream)
        self._last = (self._following < 0) | decisions.ended  # no record holds their next obs

    def values(self, x: Tensor) -> tuple[Array, Array]:
        """V of each decision's observation, and V of its next one, both `(decisions,)`."""
        last_x = self._policy.inputs(self._decisions.next_obs[self._last])
        values, last_values = (part.cpu().numpy() for part in self._values(x, last_x))
        next_values = values[self._following]
        next_values[self._last] = last_values
        return values, next_values

    def log_probs(self, x: Tensor, mask: Tensor, options: Tensor) -> Tensor:
        """The present policy's log-probability of each decision's option, `(decisions,)`."""
        return in_chunks(lambda *chunk: self._policy.evaluate(*chunk)[0], x, mask, options)

    def shuffled(self, rng: np.random.Generator, count: int) -> Iterator[Minibatch]:
        """One epoch: every decision once, in at most `count` minibatches."""
        order = self._policy.tensor(rng.permutation(len(self._decisions)))
        return map(Minibatch, order.chunk(count))

    def _values(self, x: Tensor, last_x: Tensor) -> tuple[Tensor, Tensor]:
        return in_chunks(self._policy.value, x), in_chunks(self._policy.value, last_x)


class SequenceMinibatches(Minibatches):
    """`Minibatches` for a policy with memory, which never splits a sequence.

    A sequence is the part of one episode that lies in this round. The LSTM's states are computed
    again from the records, so the records may come from anywhere.

    Args:
        policy: the policy.
        decisions: the round, sorted by stream.
        x: `policy.inputs` of their observations.
        states: those at the end of the previous round. They are replaced by this round's.
    """

    @torch.no_grad()
    def __init__(
        self, policy: ActorCritic, decisions: Decisions, x: Tensor, states: MemoryStates
    ) -> None:
        super().__init__(policy, decisions)
        ends = np.flatnonzero(self._last)
        self._lengths = np.diff(ends, prepend=-1)
        self._starts, streams = ends + 1 - self._lengths, decisions.stream[ends].tolist()
        blank = torch.zeros(2, policy._state_size, device=x.device)
        self._states_before = torch.stack([states.pop(one, blank).to(x.device) for one in streams])
        self._all = self._minibatch(np.arange(len(ends)))
        networks = zip((policy.actor, policy.critic), self._all[1:], strict=True)
        after: Any = [network.forward_with_state(x, past=past)[1] for network, past in networks]
        self._states_after = torch.stack(after, dim=1)
        for number in np.flatnonzero(~decisions.ended[ends]):
            states[streams[number]] = self._states_after[number]

    @torch.no_grad()
    def log_probs(self, x: Tensor, mask: Tensor, options: Tensor) -> Tensor:
        return self._policy.evaluate(x, mask, options, self._all.actor)[0]

    def shuffled(self, rng: np.random.Generator, count: int) -> Iterator[Minibatch]:
        order = rng.permutation(len(self._lengths))
        return map(self._minibatch, np.array_split(order, min(count, len(order))))

    @torch.no_grad()
    def _values(self, x: Tensor, last_x: Tensor) -> tuple[Tensor, Tensor]:
        next_step = SequenceLayout(np.ones_like(self._lengths), self._states_after[:, 1])
        return self._policy.value(x, self._all.critic), self._policy.value(last_x, next_step)

    def _minibatch(self, sequences: Array) -> Minibatch:
        lengths, states = self._lengths[sequences], self._states_before[sequences]
        rows = self._policy.tensor(index_ranges(self._starts[sequences], lengths))
        return Minibatch(rows, *(SequenceLayout(lengths, state) for state in states.unbind(dim=1)))
