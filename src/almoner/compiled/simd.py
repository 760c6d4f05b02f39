"""SIMD: eight floats handled as one vector, on any processor.

The loops of a bandit are too short for the compiler to vectorise well by itself. These can be
called only from kernels, and check bounds only under NUMBA_BOUNDSCHECK=1.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from almoner.compiled.bounds import check_span

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_SIMD = _VectorType("simd_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    floats = context.make_array(kind)(context, builder, array)
    check_span(context, builder, floats, start, WIDTH)
    return builder.bitcast(builder.gep(floats.data, [start]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, vectors)


@intrinsic  # type: ignore[untyped-decorator]
def repeat(_: Any, value: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _SIMD(types.float64), emit


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, start: Any) -> Any:
    """The eight floats from `start` on, counted through a C-ordered array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=8)

    return (_SIMD(array, types.int64), emit) if _is_floats(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.int64, _SIMD), emit) if _is_floats(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left × right, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", arguments[1], arguments[2], arguments[0])

    return _SIMD(_SIMD, _SIMD, _SIMD), emit


@intrinsic  # type: ignore[untyped-decorator]
def divide(_: Any, top: Any, bottom: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fdiv(*arguments)

    return _SIMD(_SIMD, _SIMD), emit


@intrinsic  # type: ignore[untyped-decorator]
def square_root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", *arguments)

    return _SIMD(_SIMD), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_up(_: Any, vector: Any) -> Any:
    """The sum of the lanes, always in the same order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for distance in (4, 2, 1):
            order = ir.VectorType(_INDEX, WIDTH)([lane ^ distance for lane in range(WIDTH)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, order))
        return builder.extract_element(value, _INDEX(0))

    return types.float64(_SIMD), emit


@intrinsic  # type: ignore[untyped-decorator]
def sum_before(_: Any, vector: Any) -> Any:
    """In each lane, the sum of the lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # A rotation times a mask: shifting zeros in becomes an instruction that stalls on Zen.
        def add_shifted(total: Any, value: Any, distance: int) -> Any:
            order = ir.VectorType(_INDEX, WIDTH)([(i - distance) % WIDTH for i in range(WIDTH)])
            mask = _VECTOR([float(i >= distance) for i in range(WIDTH)])
            return _call(
                builder, "fmuladd", builder.shuffle_vector(value, value, order), mask, total
            )

        value = add_shifted(_VECTOR(None), arguments[0], 1)
        for distance in (1, 2, 4):
            value = add_shifted(value, value, distance)
        return value

    return _SIMD(_SIMD), emit


@intrinsic  # type: ignore[untyped-decorator]
def last(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], _INDEX(WIDTH - 1))

    return types.float64(_SIMD), emit


def _is_floats(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")
