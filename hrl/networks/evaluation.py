"""Running a network over many rows without gradients."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from hrl.frames import dense

_CHUNK_ROWS, _CHUNK_VALUES = 4096, 2**22


@torch.no_grad()
def in_chunks(function: Callable[..., Tensor], *columns: Any) -> Tensor:
    """`function(*columns)`, a few thousand rows at a time: that stays in the processor's cache."""
    return torch.cat([function(*chunk) for chunk in chunks(*columns)])


def chunks(*columns: Any) -> Iterator[list[Any]]:
    """The columns in pieces, which have fewer rows where a row is as large as an image."""
    rows = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(1, math.prod(columns[0].shape[1:]))))
    for start in range(0, max(len(columns[0]), 1), rows):
        yield [dense(column[start : start + rows]) for column in columns]
