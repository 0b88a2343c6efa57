"""An LSTM over sequences of unequal length that stand one after another."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges


class Past(NamedTuple):
    """How a batch's rows form sequences.

    Attributes:
        lengths: (sequences,) which add up to the rows.
        state: (sequences, 2 × size) before each one's first row. `None` is an episode's start.
    """

    lengths: Array
    state: Tensor | None = None


class Memory(nn.Module):
    def __init__(self, features: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, size)

    def forward(self, features: Tensor, past: Past | None) -> tuple[Tensor, Tensor]:
        """The output at each row, and the state after each sequence."""
        if past is None:
            raise InputError("a network with memory expected to be told its rows' sequences")
        lengths, count = past.lengths, len(past.lengths)
        steps, owners = (
            index_ranges(np.zeros_like(lengths), lengths),
            np.repeat(np.arange(count), lengths),
        )
        padded = features.new_zeros(int(lengths.max()), count, features.shape[1])
        padded[steps, owners] = features
        packed = nn.utils.rnn.pack_padded_sequence(padded, lengths.tolist(), enforce_sorted=False)
        start = None
        if past.state is not None:
            start = tuple(half[None].contiguous() for half in past.state.chunk(2, dim=1))
        outputs, (hidden, cell) = self.lstm(packed, start)
        by_step = nn.utils.rnn.pad_packed_sequence(outputs)[0]
        return by_step[steps, owners], torch.cat([hidden[0], cell[0]], dim=1)
