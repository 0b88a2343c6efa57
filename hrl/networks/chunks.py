"""`in_chunks`: running a network on a large batch, a few thousand rows at a time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hrl.networks.threads import run_in_parallel
from hrl.runtime.frames import dense

_CHUNK_ROWS, _CHUNK_VALUES = 4096, 2**22


def in_chunks(function: Callable[..., Tensor], *columns: Any) -> Tensor:
    """`function(*columns)` without gradients, in chunks that stay in the processor's cache.

    Each column is `(rows, ...)`, and so is the result. Inside `data_parallel`, several threads
    share the chunks.
    """

    @torch.no_grad()  # here, since each thread has a mode of its own
    def run(rows: slice) -> Tensor:
        return function(*(dense(column[rows]) for column in columns))

    return torch.cat(run_in_parallel(*(partial(run, rows) for rows in _row_slices(columns[0]))))


def chunks(*columns: Any) -> Iterator[list[Any]]:
    """For each chunk of rows, those rows of every column."""
    for rows in _row_slices(columns[0]):
        yield [dense(column[rows]) for column in columns]


def _row_slices(column: Any) -> list[slice]:
    """The rows of each chunk. A chunk has fewer of them if a row is as large as an image."""
    rows = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(1, math.prod(column.shape[1:]))))
    return [slice(start, start + rows) for start in range(0, max(len(column), 1), rows)]
