"""Kernels for a small MLP with ReLUs, forwards and backwards.

Torch makes several passes over a layer's output: for the bias, the product and the ReLU. With 32
or 64 units the other passes cost as much as the product. Here there is one pass. Products go in
tiles of six rows and `WIDTH` columns, whose sums just fill the processor's registers.
"""

from typing import NamedTuple

import numpy as np

from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from hrl.runtime.vectors import WIDTH, Vector, filled, load, padded, store, where

BLOCK_ROWS = 96  # whose values stay in the processor's first cache
_TILE_ROWS = 6


class Mlp(NamedTuple):
    """An MLP as kernels take it. Its tables are float32, and as wide as a multiple of `WIDTH`.

    Attributes:
        sizes: `(layers + 1,)` how many inputs it has, and how many outputs each layer.
        weights: each layer's matrix W and its bias, flattened and joined.
        tables: `(layers, width + 1, width)` each layer's Wᵀ, and its bias in the last row.
        values: `(layers + 1, rows, width)` the inputs, and each layer's outputs.
    """

    sizes: Array
    weights: Array
    tables: Array
    values: Array

    @classmethod
    def of(cls, sizes: list[int], weights: Array, rows: int) -> "Mlp":
        """With room for so many rows. `fill_tables` has yet to be called."""
        width = padded(max(sizes))
        tables = np.zeros((len(sizes) - 1, width + 1, width), np.float32)
        return cls(
            np.array(sizes), weights, tables, np.empty((len(sizes), rows, width), np.float32)
        )


class Gradients(NamedTuple):
    """The gradients of an `Mlp`, each laid out as the field of that name is there.

    Attributes:
        values: for the rows of one block.
        matrices: `(layers, width, width)` each layer's W, through which they flow.
    """

    weights: Array
    tables: Array
    values: Array
    matrices: Array

    @classmethod
    def of(cls, mlp: Mlp, weights: Array, rows: int) -> "Gradients":
        """With room for blocks of so many rows. `fill_tables` has yet to be called."""
        layers, _, width = mlp.tables.shape
        tables, matrices = np.zeros((2, *mlp.tables.shape), np.float32)
        return cls(weights, tables, np.zeros((layers + 1, rows, width), np.float32), matrices)


@kernel(inline=False)
def fill_tables(mlp: Mlp, tables: Array, transposed: bool) -> None:
    """Copy the weights into `Mlp.tables` if `transposed`, and else into `Gradients.matrices`."""
    at = 0
    for layer in range(len(tables)):
        inputs, outputs, table = mlp.sizes[layer], mlp.sizes[layer + 1], tables[layer]
        for unit in range(outputs):
            row = mlp.weights[at + unit * inputs :]
            if transposed:
                for one in range(inputs):
                    table[one, unit] = row[one]
            else:
                for one in range(inputs):
                    table[unit, one] = row[one]
            table[-1, unit] = mlp.weights[at + outputs * inputs + unit]
        at += outputs * (inputs + 1)


@kernel(inline=False)
def flatten_gradients(mlp: Mlp, gradients: Gradients) -> None:
    """Copy `gradients.tables` into `gradients.weights`."""
    at = 0
    for layer in range(len(gradients.tables)):
        inputs, outputs, table = mlp.sizes[layer], mlp.sizes[layer + 1], gradients.tables[layer]
        for unit in range(outputs):
            row = gradients.weights[at + unit * inputs :]
            for one in range(inputs):
                row[one] = table[one, unit]
            gradients.weights[at + outputs * inputs + unit] = table[-1, unit]
        at += outputs * (inputs + 1)


@kernel
def _tile(a: Array, b: Array, row: int, column: int, start: Vector) -> tuple[Vector, ...]:
    """The tile of start + a @ b at that place. Rows beyond the last repeat the last."""
    last = len(a) - 1
    a0, a1, a2 = a[row], a[min(row + 1, last)], a[min(row + 2, last)]
    a3, a4, a5 = a[min(row + 3, last)], a[min(row + 4, last)], a[min(row + 5, last)]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = start
    for k in range(len(b)):
        of_b = load(b[k], column)
        sum0 = sum0 + a0[k] * of_b
        sum1 = sum1 + a1[k] * of_b
        sum2 = sum2 + a2[k] * of_b
        sum3 = sum3 + a3[k] * of_b
        sum4 = sum4 + a4[k] * of_b
        sum5 = sum5 + a5[k] * of_b
    return sum0, sum1, sum2, sum3, sum4, sum5


@kernel
def _add_to(row: Array, column: int, vector: Vector) -> None:
    store(row, column, load(row, column) + vector)


@kernel
def through_relu(vector: Vector, at: Vector) -> Vector:
    """The vector, but 0 where a ReLU is shut that has the input or the output `at`."""
    return where(at <= 0.0, 0.0, vector)


@kernel(inline=False)
def forward(mlp: Mlp, first: int, last: int, ends_in_relu: bool) -> None:
    """Take the rows `first` to `last` of `mlp.values[0]` through all layers."""
    for layer in range(len(mlp.tables)):
        x, out = mlp.values[layer][first:last], mlp.values[layer + 1][first:last]
        table, has_relu = mlp.tables[layer], ends_in_relu or layer + 1 < len(mlp.tables)
        matrix, outputs = table[: mlp.sizes[layer]], mlp.sizes[layer + 1]
        for row in range(0, len(x), _TILE_ROWS):
            for column in range(0, outputs, WIDTH):
                sums = _tile(x, matrix, row, column, load(table[-1], column))
                for at in range(_TILE_ROWS):
                    output = max(sums[at], 0.0) if has_relu else sums[at]
                    store(out[min(row + at, len(x) - 1)], column, output)


@kernel
def _add_weight_gradients(x: Array, gradient: Array, inputs: int, outputs: int, out: Array) -> None:
    """Add xᵀ @ `gradient` to the table `out`, and the sum of the gradient to its last row."""
    for first in range(0, len(x), BLOCK_ROWS):
        x_block, block = x[first : first + BLOCK_ROWS].T, gradient[first : first + BLOCK_ROWS]
        for column in range(0, outputs, WIDTH):
            for row in range(0, inputs, _TILE_ROWS):
                sums = _tile(x_block, block, row, column, filled(0.0))
                for at in range(_TILE_ROWS):
                    if row + at < inputs:
                        _add_to(out[row + at], column, sums[at])
            of_bias = filled(0.0)
            for row in range(len(block)):
                of_bias = of_bias + load(block[row], column)
            _add_to(out[-1], column, of_bias)


@kernel(inline=False)
def backward(mlp: Mlp, first: int, last: int, gradients: Gradients, reaches_inputs: bool) -> None:
    """Take a block's gradients from the last linear layer back, and add to those of the weights.

    The block is the rows `first` to `last`. Its gradients must be in `gradients.values[-1]`.
    """
    for layer in range(len(mlp.tables) - 1, -1, -1):
        x, inputs, outputs = mlp.values[layer][first:last], mlp.sizes[layer], mlp.sizes[layer + 1]
        gradient, out = gradients.values[layer + 1][: len(x)], gradients.values[layer]
        _add_weight_gradients(x, gradient, inputs, outputs, gradients.tables[layer])
        matrix = gradients.matrices[layer][:outputs]
        for row in range(0, len(x) if layer or reaches_inputs else 0, _TILE_ROWS):
            for column in range(0, inputs, WIDTH):
                sums = _tile(gradient, matrix, row, column, filled(0.0))
                for at in range(_TILE_ROWS):
                    own = min(row + at, len(x) - 1)
                    passed = through_relu(sums[at], load(x[own], column)) if layer else sums[at]
                    store(out[own], column, passed)
