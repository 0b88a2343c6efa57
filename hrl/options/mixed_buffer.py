"""`MixedBuffer`: the experience against which a discriminator trains, recent and otherwise."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from hrl.options.buffer import DecisionBuffer
from hrl.runtime.seeds import derive_seed
from hrl.transitions import Decisions, Transitions


class Reservoir:
    """An even sample of all the decisions that it has been offered, in a fixed amount of memory.

    It keeps each decision with the chance `rate`. When it is full, it drops half of what it holds
    and halves that chance.
    """

    _STATE: ClassVar[dict[str, str]] = {"buffer": "buffer", "rate": "rate", "rng": "_rng"}

    def __init__(self, capacity: int, seed: int | None) -> None:
        self._rng, self.rate = np.random.default_rng(seed), 1.0
        self.buffer = self._new_buffer(capacity)

    def offer(self, decisions: Decisions) -> None:
        draws, capacity = self._rng.random(len(decisions)), self.buffer.capacity
        sizes = decisions.duration + 1  # in observations, if it shares none with another decision
        while len(self.buffer) + self.buffer.num_decisions + sizes @ (draws < self.rate) > capacity:
            full, self.buffer = self.buffer, self._new_buffer(capacity)
            if half := full.num_decisions // 2:
                self.buffer.add(full.sample(half))
            self.rate /= 2
        if len(kept := np.flatnonzero(draws < self.rate)):
            self.buffer.add(decisions.take(kept))

    def _new_buffer(self, capacity: int) -> DecisionBuffer:
        return DecisionBuffer(capacity, int(self._rng.integers(2**63)))


class MixedBuffer(DecisionBuffer):
    """A `DecisionBuffer` of the latest decisions, which takes a part of each draw from elsewhere.

    Args:
        capacity: how many observations each of its buffers holds.
        share: the share of a draw that comes from `other`, as far as that holds enough.
        seed: seeds the draws.
        past_share: the share that comes from all decisions that it has ever been given.

    Attributes:
        other: a buffer for its owner to fill, such as with a random policy's decisions.
    """

    _STATE: ClassVar[dict[str, str]] = {**DecisionBuffer._STATE, "other": "other", "past": "_past"}

    def __init__(
        self, capacity: int, share: float, seed: int | None = None, past_share: float = 0.0
    ) -> None:
        super().__init__(capacity, seed)
        self.other, self.share = DecisionBuffer(capacity, derive_seed("other buffer", seed)), share
        self._past = Reservoir(capacity, derive_seed("past", seed)) if past_share else None
        self._past_share = past_share

    def sample_ll(self, n: int) -> Transitions:
        parts = self._parts(n, len)
        return Transitions.concatenate([DecisionBuffer.sample_ll(*part) for part in parts])

    def sample(self, n: int) -> Decisions:
        parts = self._parts(n, lambda buffer: buffer.num_decisions)
        return Decisions.concatenate([DecisionBuffer.sample(*part) for part in parts])

    def _blank_inner_ticks(self) -> None:
        for buffer in self, self.other, *([self._past.buffer] if self._past else []):
            DecisionBuffer._blank_inner_ticks(buffer)

    def _store(self, decisions: Decisions) -> None:
        super()._store(decisions)
        if self._past is not None:
            self._past.offer(decisions)

    def _parts(self, n: int, held: Callable[[Any], int]) -> list[tuple[DecisionBuffer, int]]:
        """Each buffer that has a part in a draw of `n`, with the size of its part."""
        shares = [(self.other, self.share)]
        shares += [(self._past.buffer, self._past_share)] if self._past is not None else []
        parts = [(one, size) for one, share in shares if (size := min(int(n * share), held(one)))]
        return [(self, n - sum(size for _, size in parts)), *parts]
