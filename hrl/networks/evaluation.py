"""Running a network over many rows without gradients."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_CHUNK_ROWS = 4096


@torch.no_grad()
def in_chunks(function: Callable[..., Tensor], *columns: Any) -> Tensor:
    """`function(*columns)`, a few thousand rows at a time: that stays in the processor's cache."""
    starts = range(0, max(len(columns[0]), 1), _CHUNK_ROWS)
    chunks = ([column[start : start + _CHUNK_ROWS] for column in columns] for start in starts)
    return torch.cat([function(*chunk) for chunk in chunks])
