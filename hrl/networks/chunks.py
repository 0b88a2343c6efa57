"""Running a network over many rows without gradients."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hrl.networks.threads import side_by_side
from hrl.runtime.frames import dense

_CHUNK_ROWS, _CHUNK_VALUES = 4096, 2**22


@torch.no_grad()
def in_chunks(function: Callable[..., Tensor], *columns: Any) -> Tensor:
    """`function(*columns)`, a few thousand rows at a time: that stays in the processor's cache."""

    def run(rows: slice) -> Tensor:
        return function(*(dense(column[rows]) for column in columns))

    return torch.cat(side_by_side(*(partial(run, rows) for rows in _pieces(columns[0]))))


def chunks(*columns: Any) -> Iterator[list[Any]]:
    """The columns in pieces."""
    for rows in _pieces(columns[0]):
        yield [dense(column[rows]) for column in columns]


def _pieces(column: Any) -> list[slice]:
    """They have fewer rows where a row is as large as an image."""
    rows = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(1, math.prod(column.shape[1:]))))
    return [slice(start, start + rows) for start in range(0, max(len(column), 1), rows)]
