"""`Memory`: an LSTM over a batch whose rows are sequences of unequal length, one after another."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges


class SequenceLayout(NamedTuple):
    """How the rows of a batch form sequences, and the recurrent state before each of them.

    Attributes:
        lengths: `(sequences,)` which add up to the number of rows. None means that each row is a
            sequence of its own, in a form that an exported graph can hold for any number of rows.
        state: `(sequences, state size)` before each sequence's first row: for an LSTM, the hidden
            state and the cell. None means that all of them start an episode.
    """

    lengths: Array | None
    state: Tensor | None = None


class Memory(nn.Module):
    """An LSTM from `features` inputs to `size` outputs."""

    def __init__(self, features: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, size)

    def forward(self, features: Tensor, past: SequenceLayout | None) -> tuple[Tensor, Tensor]:
        """The output `(rows, size)`, and the state after each sequence, `(sequences, 2 × size)`."""
        if past is None:
            raise InputError("a network with memory expected to be told its rows' sequences")
        start = None
        if past.state is not None:
            start = tuple(half[None].contiguous() for half in past.state.chunk(2, dim=1))
        if past.lengths is None:
            outputs, (hidden, cell) = self.lstm(features[None], start)
            return outputs[0], torch.cat([hidden[0], cell[0]], dim=1)
        lengths, count = past.lengths, len(past.lengths)
        steps = index_ranges(np.zeros_like(lengths), lengths)
        sequences = np.repeat(np.arange(count), lengths)
        padded = features.new_zeros(int(lengths.max()), count, features.shape[1])
        padded[steps, sequences] = features
        packed = nn.utils.rnn.pack_padded_sequence(padded, lengths.tolist(), enforce_sorted=False)
        outputs, (hidden, cell) = self.lstm(packed, start)
        by_step = nn.utils.rnn.pad_packed_sequence(outputs)[0]
        return by_step[steps, sequences], torch.cat([hidden[0], cell[0]], dim=1)
