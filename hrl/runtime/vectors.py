"""A vector of 16 float32 for kernels. It stays in the processor's registers, on any processor.

Vectors take `+ - * /`, `abs`, `min`, `max`, `<`, `<=` and `>`, among themselves and with numbers.
A comparison gives a mask, which takes `&` and goes into `where`. So a formula without branches
serves for one number and for 16.

`load` and `store` take a contiguous float32 array and the first of 16 places. They check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

Numbers: TypeAlias = Any  # a number, or a vector

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_ROW = types.Array(types.float32, 1, "C", readonly=True)
_FUSED = ["contract"]  # a product and a sum may become one instruction


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(
            manager, kind, ir.VectorType(ir.IntType(1), WIDTH) if kind == _MASK else _FLOATS
        )


_VECTOR, _MASK = _VectorType("Vector"), _VectorType("Mask")


def padded(count: int) -> int:
    """The least number of places that holds `count` numbers and whole vectors."""
    return -(-count // WIDTH) * WIDTH


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values, with each number repeated to fill a vector."""

    def repeated(kind: Any, number: Any) -> Any:
        single = context.cast(builder, number, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), single, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return [
        v if k in (_VECTOR, _MASK) else repeated(k, v) for k, v in zip(kinds, values, strict=True)
    ]


def _define(function: Any, given: Any, result: Any, instructions: Callable[..., Any]) -> None:
    """Let kernels call a function of two operands, of which one at least has the type `given`."""

    def result_type(a: Any, b: Any) -> Any:
        fits = all(one == given or isinstance(one, types.Number) for one in (a, b))
        return result if fits and given in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instructions(builder, *_as_vectors(context, builder, signature.args, values))

    type_callable(function)(lambda _: result_type)
    for operands in (given, given), (given, types.Number), (types.Number, given):
        lower_builtin(function, *operands)(generate)


_define(operator.add, _VECTOR, _VECTOR, lambda code, a, b: code.fadd(a, b, flags=_FUSED))
_define(operator.sub, _VECTOR, _VECTOR, lambda code, a, b: code.fsub(a, b, flags=_FUSED))
_define(operator.mul, _VECTOR, _VECTOR, lambda code, a, b: code.fmul(a, b, flags=_FUSED))
_define(operator.truediv, _VECTOR, _VECTOR, lambda code, a, b: code.fdiv(a, b))
_define(min, _VECTOR, _VECTOR, lambda code, a, b: code.select(code.fcmp_ordered("<", b, a), b, a))
_define(max, _VECTOR, _VECTOR, lambda code, a, b: code.select(code.fcmp_ordered(">", b, a), b, a))
_define(operator.lt, _VECTOR, _MASK, lambda code, a, b: code.fcmp_ordered("<", a, b))
_define(operator.le, _VECTOR, _MASK, lambda code, a, b: code.fcmp_ordered("<=", a, b))
_define(operator.gt, _VECTOR, _MASK, lambda code, a, b: code.fcmp_ordered(">", a, b))
_define(operator.and_, _MASK, _MASK, lambda code, a, b: code.and_(a, b))
type_callable(abs)(lambda _: lambda value: _VECTOR if value == _VECTOR else None)


@lower_builtin(abs, _VECTOR)
def _abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bits = ir.VectorType(ir.IntType(32), WIDTH)
    without_sign = builder.and_(builder.bitcast(values[0], bits), bits([2**31 - 1] * WIDTH))
    return builder.bitcast(without_sign, _FLOATS)


def _address(context: Any, builder: Any, row: Any, place: Any) -> Any:
    first = builder.gep(context.make_array(_ROW)(context, builder, row).data, [place])
    return builder.bitcast(first, _FLOATS.as_pointer())


@intrinsic
def _load(_: Any, row: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, *values), align=4)

    return _VECTOR(_ROW, types.intp), generate


@intrinsic
def _store(_: Any, row: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (vector,) = _as_vectors(context, builder, [value], values[2:])
        builder.store(vector, _address(context, builder, *values[:2]), align=4)

    return types.void(_ROW, types.intp, value), generate


@intrinsic
def _where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if condition == _MASK:
            values = _as_vectors(context, builder, signature.args, values)
        return builder.select(*values)

    if condition == _MASK:
        return _VECTOR(_MASK, if_true, if_false), generate
    return types.float64(types.boolean, types.float64, types.float64), generate


load: Any = _load  # (row, place)
store: Any = _store  # (row, place, a vector or a number)
where: Any = _where  # as NumPy's, for a mask or a bool
