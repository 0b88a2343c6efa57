"""A vector of 16 float32 for kernels. It stays in the processor's registers, on any processor.

`load` and `store` take a C-contiguous table of float32, a row and the first of 16 columns. They
check no bounds.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from hrl.runtime.arrays import Array

WIDTH = 16

Vector: TypeAlias = Any

_REGISTERS = ir.VectorType(ir.FloatType(), WIDTH)
_ZEROS = ir.Constant(_REGISTERS, [0.0] * WIDTH)
_TABLE = types.Array(types.float32, 2, "C", readonly=True)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _REGISTERS)


_VECTOR = _VectorType("Vector")


def _address(context: Any, builder: Any, table: Any, *place: Any) -> Any:
    array = context.make_array(_TABLE)(context, builder, table)
    first = cgutils.get_item_pointer(context, builder, _TABLE, array, place)
    return builder.bitcast(first, _REGISTERS.as_pointer())


@intrinsic
def _load(_: Any, table: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=4)

    return _VECTOR(_TABLE, types.intp, types.intp), generate


@intrinsic
def _store(_: Any, table: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, *arguments[:3]), align=4)

    return types.void(_TABLE, types.intp, types.intp, _VECTOR), generate


@intrinsic
def _filled(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, _ZEROS, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _VECTOR(types.float32), generate


@intrinsic
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[:2], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


@intrinsic
def _gated(_: Any, vector: Any, gate: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_shut = builder.fcmp_ordered("<=", arguments[1], _ZEROS)
        return builder.select(is_shut, _ZEROS, arguments[0])

    return _VECTOR(_VECTOR, _VECTOR), generate


load: Callable[[Array, int, int], Vector] = _load
store: Callable[[Array, int, int, Vector], None] = _store
filled: Callable[[float], Vector] = _filled  # one number in every place
multiply_add: Callable[[Vector, Vector, Vector], Vector] = _multiply_add  # a · b + c
gated: Callable[[Vector, Vector], Vector] = _gated  # the first, but 0 where the second is ≤ 0
