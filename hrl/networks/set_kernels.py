"""Kernels for a whole `Network` with a `SetEncoder`, forwards and backwards.

A row of `x` is some fixed features, and then `places` items. Each item that is present goes
through the first MLP. The second MLP reads the fixed features, the items' sum and the row of
`extra`.

Rows go through both in blocks that stay in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.networks.dense_kernels import (
    BLOCK_ROWS,
    Gradients,
    Mlp,
    backward,
    fill_tables,
    flatten_gradients,
    forward,
    through_relu,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from hrl.runtime.vectors import WIDTH, filled, load, store


class Pass(NamedTuple):
    """What the forward pass of some rows works on, and leaves for the backward pass.

    Attributes:
        fixed: how many features come before the items.
        places: for how many items a row has room.
        of_items: the first MLP.
        trunk: the second.
        starts: `(rows + 1,)` where each row's items begin in `of_items.values`.
        sums: `(width,)` scratch space, as wide as `of_items`.
    """

    fixed: int
    places: int
    of_items: Mlp
    trunk: Mlp
    starts: Array
    sums: Array


@kernel
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@kernel
def _gather_items(x: Array, first: int, own: Pass) -> None:
    """Copy the present items of the rows `x`, which begin at `first`, into the first MLP."""
    size, count = own.of_items.sizes[0], own.starts[first]
    for row in range(len(x)):
        for place in range(own.places):
            item = x[row, own.fixed + place * size :]
            if item[0] > 0.5:
                _copy(item, own.of_items.values[0, count], size)
                count += 1
        own.starts[first + row + 1] = count


@kernel
def _join(x: Array, extra: Array, row: int, own: Pass) -> None:
    """Fill in the second MLP's inputs for one row."""
    joined, size, encoded = (
        own.trunk.values[0, row],
        own.of_items.sizes[-1],
        own.of_items.values[-1],
    )
    for column in range(0, size, WIDTH):
        total = filled(0.0)
        for item in range(own.starts[row], own.starts[row + 1]):
            total = total + load(encoded[item], column)
        store(own.sums, column, total * (1 / math.sqrt(own.places)))
    _copy(x, joined, own.fixed)
    _copy(own.sums, joined[own.fixed :], size)
    _copy(extra, joined[own.fixed + size :], len(extra))


@kernel
def run_forward(x: Array, extra: Array, own: Pass, keeps: bool, out: Array) -> None:
    """Fill in `out`. Unless it `keeps` all values for `run_backward`, `own` holds one block."""
    fill_tables(own.of_items, own.of_items.tables, True)
    fill_tables(own.trunk, own.trunk.tables, True)
    own.starts[0] = 0
    for block in range(0, len(x), BLOCK_ROWS):
        rows, first = x[block : block + BLOCK_ROWS], block if keeps else 0
        _gather_items(rows, first, own)
        forward(own.of_items, own.starts[first], own.starts[first + len(rows)], True)
        for row in range(len(rows)):
            _join(rows[row], extra[block + row], first + row, own)
        forward(own.trunk, first, first + len(rows), False)
        for row in range(len(rows)):
            _copy(own.trunk.values[-1, first + row], out[block + row], out.shape[1])


@kernel
def _pass_to_items(of_sum: Array, row: int, first_item: int, own: Pass, out: Array) -> None:
    """Give a row's items the gradient of their sum, back through their last ReLU."""
    size, encoded = own.of_items.sizes[-1], own.of_items.values[-1]
    for index in range(size):
        own.sums[index] = of_sum[index] * np.float32(1 / math.sqrt(own.places))
    for item in range(own.starts[row], own.starts[row + 1]):
        for column in range(0, size, WIDTH):
            passed = through_relu(load(own.sums, column), load(encoded[item], column))
            store(out[item - first_item], column, passed)


@kernel
def run_backward(given: Array, own: Pass, of_items: Gradients, trunk: Gradients) -> None:
    """From the gradient of the output, find those of the weights."""
    fill_tables(own.of_items, of_items.matrices, False)
    fill_tables(own.trunk, trunk.matrices, False)
    for first in range(0, len(given), BLOCK_ROWS):
        last = min(first + BLOCK_ROWS, len(given))
        for row in range(first, last):
            _copy(given[row], trunk.values[-1, row - first], given.shape[1])
        backward(own.trunk, first, last, trunk, True)
        for row in range(first, last):
            joined = trunk.values[0, row - first]
            _pass_to_items(joined[own.fixed :], row, own.starts[first], own, of_items.values[-1])
        backward(own.of_items, own.starts[first], own.starts[last], of_items, False)
    flatten_gradients(own.of_items, of_items)
    flatten_gradients(own.trunk, trunk)
