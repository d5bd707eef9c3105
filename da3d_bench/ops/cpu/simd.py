"""A vector of `LANES` floats for numba, which LLVM maps to this machine's registers.

Vectors add, subtract, multiply and divide, also with scalars. Comparing them gives a bit per lane.
Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from da3d_bench.ops.cpu.jit import config, instruction

_FEATURES = config.CPU_FEATURES
_AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)
LANES = 64 if _AVX512 else 16
"""As wide as leaves room in the registers for the six sums of a matrix product's tile."""

_INT = ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), LANES)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _vector_among(*kinds: Any) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Any) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = _vector_among(*kinds)
    return [_broadcast(context, builder, *pair, vector) for pair in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _suffix(vector: Vector) -> str:
    return f"v{LANES}f{vector.dtype.bitwidth}"


def _mask(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), _MASK)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _whole_or_masked(builder: Any, count: Any, access: Callable[[Any], None]) -> None:
    """A masked access is slower, so a whole vector takes a branch without a mask."""
    whole = builder.icmp_signed(">=", count, count.type(LANES))
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            access(_mask(builder, count.type(-1)))
        with otherwise:
            lanes = ir.VectorType(_INT, LANES)
            first = builder.insert_element(lanes(None), builder.trunc(count, _INT), _INT(0))
            limit = builder.shuffle_vector(first, first, lanes(None))
            access(builder.icmp_signed("<", lanes(list(range(LANES))), limit))


@instruction
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """The next `count` elements, up to `LANES`. The other lanes are zero."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        kind = context.get_value_type(vector)
        loaded = cgutils.alloca_once(builder, kind)
        name = f"llvm.masked.load.{_suffix(vector)}.p0"

        def access(mask: Any) -> None:
            builder.store(_call(builder, name, kind, address, _INT(4), mask, kind(None)), loaded)

        _whole_or_masked(builder, values[2], access)
        return builder.load(loaded)

    return vector(array, types.int64, types.int64), emit


@instruction
def store(typing: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        name = f"llvm.masked.store.{_suffix(vector)}.p0"
        _whole_or_masked(
            builder,
            values[2],
            lambda mask: _call(builder, name, ir.VoidType(), values[3], address, _INT(4), mask),
        )

    return types.void(array, types.int64, types.int64, Vector(array.dtype)), emit


@instruction
def element(typing: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that slows an inner loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values))

    return array.dtype(array, types.int64), emit


@instruction
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring a vector into the cache. An offset outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values)
        for lane in range(0, LANES, 16):
            line = builder.gep(address, [_INT(lane)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(2), _INT(1))

    return types.void(array, types.int64), emit


@instruction
def zeros(typing: Any, like: Any) -> Any:
    vector = Vector(like.dtype)
    return vector(like), lambda context, *_: context.get_value_type(vector)(None)


@instruction
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where there is one."""
    vector = _vector_among(a, b, c)
    assert vector is not None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = _vectors(context, builder, signature.args, values)
        return _call(builder, f"llvm.fmuladd.{_suffix(vector)}", values[0].type, *values)

    return vector(a, b, c), emit


@instruction
def where(typing: Any, bits: Any, chosen: Any, other: Any) -> Any:
    vector = _vector_among(chosen, other)
    assert vector is not None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = _vectors(context, builder, signature.args[1:], values[1:])
        return builder.select(_mask(builder, values[0]), *pair)

    return vector(types.uint64, chosen, other), emit


@instruction
def exp(typing: Any, vector: Any) -> Any:
    """For lanes that are not positive. In float32 it is 2ⁿ × a series, and 0 below e⁻⁸⁷."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,), whole = values, ir.VectorType(_INT, LANES)

        def call(name: str, *terms: Any) -> Any:
            terms = tuple(x.type([t] * LANES) if isinstance(t, float) else t for t in terms)
            return _call(builder, f"llvm.{name}.{_suffix(vector)}", x.type, *terms)

        if vector.dtype.bitwidth == 64:
            return call("exp", x)
        # Adding 1.5 × 2²³ rounds to a whole number, and leaves that in the lowest bits.
        rounder = 1.5 * 2**23 + 127
        biased = call("fmuladd", x, 1 / math.log(2), rounder)
        n, high = builder.fsub(biased, x.type([rounder] * LANES)), 355 / 512
        rest = call("fmuladd", n, high - math.log(2), call("fmuladd", n, -high, x))
        series: Any = 1 / math.factorial(7)
        for power in range(6, -1, -1):
            series = call("fmuladd", series, rest, 1 / math.factorial(power))
        scale = builder.shl(builder.bitcast(biased, whole), whole([23] * LANES))
        result = builder.fmul(series, builder.bitcast(scale, x.type))
        tiny = builder.fcmp_ordered("<", x, x.type([-87.0] * LANES))
        return builder.select(tiny, x.type(None), result)

    return vector(vector), emit


@instruction
def largest_lane(typing: Any, vector: Any) -> Any:
    """The lanes must not hold NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.{_suffix(vector)}"
        call = _call(builder, name, values[0].type.element, *values)
        call.fastmath.add("nnan")
        return call

    return vector.dtype(vector), emit


@instruction
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(*values)


@instruction
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(*values, cgutils.false_bit)

    return types.int64(types.uint64), emit


def _define(function: Callable[..., Any], opcode: str) -> None:
    compares = not opcode.isalpha()

    def result(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return types.uint64 if compares and vector is not None else vector

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = _vectors(context, builder, signature.args, values)
        if not compares:
            return getattr(builder, opcode)(*pair)
        bits = builder.bitcast(builder.fcmp_ordered(opcode, *pair), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    type_callable(function)(lambda _: result)
    for other in (Vector, types.Number):
        lower_builtin(function, Vector, other)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.gt, ">")
_define(operator.lt, "<")
_define(operator.le, "<=")
_define(operator.eq, "==")
