"""What the kernels need and numba lacks: eight floats at a time, bit counts, atomic sums and prefetching.

Sentences are too short for the compiler's own vectoriser, whose loops pay off from about 32 elements. LLVM lowers
these operations to whatever the processor has, so nothing here is specific to x86.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from fairseq_dlsm.alignment.compiling import kernel as kernel

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
_RELAXED = ("contract", "reassoc")
intrinsic: Any = extending.intrinsic  # Its stubs do not know that callers leave out the first argument.


class _Lanes(types.Type):
    """Eight float32 values in one register."""


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: Any) -> Any:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + 8]`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, matrix, args[0], args[1:])
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """`matrix[row, column : column + 8] = values`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, matrix, args[0], args[1:3])
        builder.store(args[3], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))

    return _lanes(types.float32), emit


@intrinsic
def total(typing: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for distance in (4, 2, 1):
            partners = ir.VectorType(_INT32, LANES)([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INT32(0))

    return types.float32(_lanes), emit


def _define_operator(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=_RELAXED)

        return _lanes(_lanes, _lanes), emit

    @overload(symbol)
    def choose(left: Any, right: Any) -> Any:
        def on_lanes(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_lanes if left == right == _lanes else None


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.mul, "fmul")


@intrinsic
def count_ones(typing: Any, bits: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    """The number of clear bits below the lowest set one; 64 for zero."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def atomic_add(typing: Any, vector: Any, index: Any, amount: Any) -> Any:
    """`vector[index] += amount` on integers, safely among threads. Returns the value before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, vector, args[0], args[1:2]), args[2], "monotonic")

    return vector.dtype(vector, types.intp, vector.dtype), emit


@intrinsic
def prefetch(typing: Any, vector: Any, index: Any) -> Any:
    """Start bringing `vector[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, vector, args[0], args[1:]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(vector, types.intp), emit
