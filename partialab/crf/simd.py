"""64 bytes of numbers as one value, and the decorators for code that computes with them.

Numba's own vectoriser leaves loops over a dozen tags scalar, and calls ``exp`` one number at a
time. These are LLVM vectors, which become whatever the processor has: AVX, NEON or plain code.
They can be added, subtracted, multiplied and divided.

Numba's cache watches only the file of a kernel. After a change here, delete the ``.nbi`` files.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba.extending
from llvmlite import ir

LANES = 8
"""Of doubles. There are twice as many of single precision."""

_F = TypeVar("_F", bound=Callable[..., Any])
_numba: Any = numba
_types: Any = _numba.types
_Operation = tuple[Any, Callable[..., Any]] | None
# log(2) in two parts, of which the first has few enough digits to be multiplied exactly
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4


def compiled(function: _F) -> _F:
    """Compile on first use. The result is kept beside the source, or else in the user's cache."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(_F, _numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is nowhere to write a cache
        return cast(_F, _numba.njit(**options)(function))


def inner(function: _F) -> _F:
    """For compiled functions to call. It is cached as part of them."""
    return cast(_F, _numba.extending.register_jitable(error_model="numpy")(function))


def _intrinsic(function: Callable[..., _Operation]) -> Callable[..., Any]:
    """``function`` takes the types of the arguments, and gives a signature and a builder."""
    return cast(Callable[..., Any], _numba.extending.intrinsic(function))


class _Precision(NamedTuple):
    vector: Any
    fraction_bits: int
    bias: int
    least_exponent: float
    taylor_degree: int


_PRECISIONS = {
    64: _Precision(ir.VectorType(ir.DoubleType(), LANES), 52, 1023, -700.0, 12),
    32: _Precision(ir.VectorType(ir.FloatType(), 2 * LANES), 23, 127, -80.0, 7),
}


class _Lanes(_types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        super().__init__(f"partialab.lanes({number})")
        self.number = number


@_numba.extending.register_model(_Lanes)
class _LanesModel(_numba.extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _PRECISIONS[kind.number.bitwidth].vector)


def _constant(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _shuffled(builder: Any, value: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(value, value, mask)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _folded(builder: Any, value: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    step = count = value.type.count
    while step := step // 2:
        value = combine(
            builder, value, _shuffled(builder, value, [at ^ step for at in range(count)])
        )
    return builder.extract_element(value, ir.IntType(32)(0))


def _address(context: Any, builder: Any, kind: Any, table: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    vector = _PRECISIONS[kind.dtype.bitwidth].vector
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _operation(signature: Any, build: Callable[..., Any]) -> _Operation:
    return signature, lambda context, builder, signature, values: build(builder, *values)


@_intrinsic
def load(typing: Any, table: Any, row: Any, column: Any) -> _Operation:
    """The lanes from ``table[row, column]`` on, with no check of bounds."""
    kind = table.dtype[:, ::1]

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, kind, *values), align=4)

    return _Lanes(table.dtype)(kind, _types.int64, _types.int64), build


@_intrinsic
def store(typing: Any, table: Any, row: Any, column: Any, value: Any) -> _Operation:
    """Write the lanes from ``table[row, column]`` on, with no check of bounds."""
    kind = table.dtype[:, ::1]

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, kind, *values[:3]), align=4)
        return context.get_dummy_value()

    return _types.none(kind, _types.int64, _types.int64, _Lanes(table.dtype)), build


@_intrinsic
def spread(typing: Any, number: Any) -> _Operation:
    """One number in every lane."""
    vector = _PRECISIONS[number.bitwidth].vector

    def build(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_constant(vector, 0.0), value, ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * vector.count)

    return _operation(_Lanes(number)(number), build)


@_intrinsic
def larger(typing: Any, first: Any, second: Any) -> _Operation:
    """The larger in each lane, or ``second`` where either is NaN."""
    return _operation(first(first, first), _larger)


@_intrinsic
def zero_up_to(typing: Any, bound: Any, tested: Any, value: Any) -> _Operation:
    """``value``, with 0 in the lanes where ``tested <= bound``."""

    def build(builder: Any, bound: Any, tested: Any, value: Any) -> Any:
        low = builder.fcmp_ordered("<=", tested, bound)
        return builder.select(low, _constant(value.type, 0.0), value)

    return _operation(value(value, value, value), build)


@_intrinsic
def any_between(typing: Any, low: Any, value: Any, high: Any) -> _Operation:
    """Whether ``low < value < high`` in any lane."""

    def build(builder: Any, low: Any, value: Any, high: Any) -> Any:
        above, below = (builder.fcmp_ordered("<", *pair) for pair in ((low, value), (value, high)))
        bits = ir.IntType(value.type.count)
        return builder.icmp_unsigned(
            "!=", builder.bitcast(builder.and_(above, below), bits), bits(0)
        )

    return _operation(_types.boolean(value, value, value), build)


@_intrinsic
def total(typing: Any, value: Any) -> _Operation:
    """The sum of the lanes."""
    add = ir.IRBuilder.fadd
    return _operation(value.number(value), lambda builder, lanes: _folded(builder, lanes, add))


@_intrinsic
def largest(typing: Any, value: Any) -> _Operation:
    """The largest of the lanes."""
    return _operation(value.number(value), lambda builder, lanes: _folded(builder, lanes, _larger))


@_intrinsic
def exp(typing: Any, value: Any) -> _Operation:
    """``exp`` from -700 to 700, or in single precision from -80 to 80. Less counts as the least."""
    bits = value.number.bitwidth
    vector, fraction_bits, bias, least, degree = _PRECISIONS[bits]
    # Adding this rounds to an integer, and leaves that plus the exponent's bias in the low bits.
    rounder = _constant(vector, 1.5 * 2**fraction_bits + bias)

    def build(builder: Any, x: Any) -> Any:
        def times_plus(first: Any, second: Any, third: Any) -> Any:
            product = builder.fmul(first, second, flags=["contract"])
            return builder.fadd(product, third, flags=["contract"])

        # exp(x) = 2^k exp(r), where x = k log(2) + r and |r| <= log(2) / 2
        r = _larger(builder, _constant(vector, least), x)
        rounded = times_plus(r, _constant(vector, 1 / math.log(2)), rounder)
        k = builder.fsub(rounded, rounder)
        for part in (_LN2_HIGH, _LN2_LOW):
            r = times_plus(k, _constant(vector, -part), r)
        series = _constant(vector, 1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = times_plus(series, r, _constant(vector, 1 / math.factorial(power)))
        integers = ir.VectorType(ir.IntType(bits), vector.count)
        scale = builder.shl(builder.bitcast(rounded, integers), _constant(integers, fraction_bits))
        return builder.fmul(series, builder.bitcast(scale, vector))

    return _operation(value(value), build)


def _arithmetic(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    def typer(context: Any) -> Callable[[Any, Any], Any]:
        return lambda first, second: (
            first if isinstance(first, _Lanes) and first == second else None
        )

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])

    for each in operators:
        _numba.extending.type_callable(each)(typer)
        _numba.extending.lower_builtin(each, _Lanes, _Lanes)(build)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub)
_arithmetic("fmul", operator.mul)
_arithmetic("fdiv", operator.truediv)
