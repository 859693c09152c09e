"""Eight doubles as one value, for compiled code.

Numba's own vectoriser leaves loops over a dozen tags scalar, and calls ``exp`` one number at a
time. These are LLVM vectors, which become whatever the processor has: AVX, NEON or plain code.

Numba's cache watches only the file of a kernel. After a change here, delete ``__pycache__``.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 8

_numba: Any = extending
_types: Any = types
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Adding this rounds a double to an integer, and leaves that plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023
_TAYLOR_DEGREE = 12


class _LanesType(_types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("partialab.lanes")


@_numba.register_model(_LanesType)
class _LanesModel(_numba.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _constant(value: float) -> Any:
    return ir.Constant(_DOUBLES, [value] * LANES)


def _shuffled(builder: Any, value: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(
        value, value, ir.Constant(ir.VectorType(ir.IntType(32), LANES), places)
    )


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _folded(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    step = LANES // 2
    while step:
        value = combine(value, _shuffled(builder, value, [at ^ step for at in range(LANES)]))
        step //= 2
    return builder.extract_element(value, ir.IntType(32)(0))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    offset = builder.add(builder.mul(values[1], builder.extract_value(table.shape, 1)), values[2])
    return builder.bitcast(builder.gep(table.data, [offset]), _DOUBLES.as_pointer())


def _operation(signature: Any, build: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda context, builder, signature, values: build(builder, *values)


_TABLE = _types.float64[:, ::1]


@_numba.intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """``table[row, column : column + LANES]``, with no check of bounds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _LANES(_TABLE, _types.int64, _types.int64), build


@_numba.intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """``table[row, column : column + LANES] = value``, with no check of bounds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return _types.none(_TABLE, _types.int64, _types.int64, _LANES), build


@_numba.intrinsic  # type: ignore[untyped-decorator]
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(builder: Any, number: Any) -> Any:
        first = builder.insert_element(_constant(0.0), number, ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)

    return _operation(_LANES(_types.float64), build)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def larger(typing: Any, first: Any, second: Any) -> Any:
    """The larger in each lane, or ``second`` where either is NaN."""
    return _operation(_LANES(_LANES, _LANES), _larger)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def zero_up_to(typing: Any, bound: Any, tested: Any, value: Any) -> Any:
    """``value``, with 0 in the lanes where ``tested <= bound``."""

    def build(builder: Any, bound: Any, tested: Any, value: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", tested, bound), _constant(0.0), value)

    return _operation(_LANES(_LANES, _LANES, _LANES), build)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def any_between(typing: Any, low: Any, value: Any, high: Any) -> Any:
    """Whether ``low < value < high`` in any lane."""

    def build(builder: Any, low: Any, value: Any, high: Any) -> Any:
        both = builder.and_(
            builder.fcmp_ordered("<", low, value), builder.fcmp_ordered("<", value, high)
        )
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(both, bits), bits(0))

    return _operation(_types.boolean(_LANES, _LANES, _LANES), build)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _operation(
        _types.float64(_LANES), lambda builder, value: _folded(builder, value, builder.fadd)
    )


@_numba.intrinsic  # type: ignore[untyped-decorator]
def largest(typing: Any, value: Any) -> Any:
    """The largest of the lanes."""

    def build(builder: Any, value: Any) -> Any:
        return _folded(builder, value, lambda first, second: _larger(builder, first, second))

    return _operation(_types.float64(_LANES), build)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def exp(typing: Any, value: Any) -> Any:
    """``exp`` to double precision from -700 to 700. Anything lower counts as -700."""

    def build(builder: Any, value: Any) -> Any:
        def times_plus(first: Any, second: Any, third: Any) -> Any:
            product = builder.fmul(first, second, flags=["contract"])
            return builder.fadd(product, third, flags=["contract"])

        # exp(x) = 2^k exp(r), where x = k log(2) + r and |r| <= log(2) / 2
        value = _larger(builder, _constant(-700.0), value)
        rounded = times_plus(value, _constant(1 / math.log(2)), _constant(_ROUNDER))
        k = builder.fsub(rounded, _constant(_ROUNDER))
        r = times_plus(k, _constant(-_LN2_LOW), times_plus(k, _constant(-_LN2_HIGH), value))
        series = _constant(1 / math.factorial(_TAYLOR_DEGREE))
        for degree in reversed(range(_TAYLOR_DEGREE)):
            series = times_plus(series, r, _constant(1 / math.factorial(degree)))
        power = builder.shl(
            builder.bitcast(rounded, _INTEGERS), ir.Constant(_INTEGERS, [52] * LANES)
        )
        return builder.fmul(series, builder.bitcast(power, _DOUBLES))

    return _operation(_LANES(_LANES), build)


def _arithmetic(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    def typer(context: Any) -> Any:
        return lambda first, second: _LANES if first == second == _LANES else None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])

    for each in operators:
        _numba.type_callable(each)(typer)
        _numba.lower_builtin(each, _LanesType, _LanesType)(build)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub)
_arithmetic("fmul", operator.mul)
