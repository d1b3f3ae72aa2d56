"""A row of complex numbers inside a kernel, as a pair of real rows.

In a complex array of shape (..., LANES), each row holds its real parts and then its imaginary ones.
So NumPy cannot read it; `planar` makes one.
"""

import itertools
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_model

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, Lanes, Row, borrowing


def planar(values: Array, dtype: Any) -> Array:
    """Real or complex rows as the kernels read them, in the precision of a real `dtype`."""
    if not np.iscomplexobj(values):
        rows = lanes.empty(*values.shape[:-1], dtype=dtype)
        rows[:] = values
        return rows
    rows = planar(np.stack([values.real, values.imag], -2), dtype)
    return rows.reshape(*values.shape[:-1], 2 * LANES).view(np.promote_types(dtype, np.complex64))


class Pair(types.Type):
    def __init__(self, row: Lanes) -> None:
        self.row = row
        super().__init__(f"Pair({row})")


@register_model(Pair)
class _PairModel(models.StructModel):
    def __init__(self, manager: Any, kind: Pair) -> None:
        super().__init__(manager, kind, [("real", kind.row), ("imag", kind.row)])


make_attribute_wrapper(Pair, "real", "real")
make_attribute_wrapper(Pair, "imag", "imag")


@intrinsic
def pair(_: Any, real: Any, imag: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, arguments)

    return (Pair(real)(real, imag), emit) if real == imag else None


def _row_of(array: Any) -> Lanes:
    return Lanes(getattr(array.dtype, "underlying_float", array.dtype))


def _planes(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> list[Any]:
    """The addresses of a complex row's two halves."""
    data = context.make_array(kind)(context, builder, array).data
    rows = builder.bitcast(data, context.get_value_type(_row_of(kind)).as_pointer())
    real = builder.gep(rows, [builder.add(index, index)])
    return [real, builder.gep(real, [cgutils.int32_t(1)])]


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        planes = _planes(context, builder, array, *arguments)
        return cgutils.make_anonymous_struct(builder, [builder.load(at, align=4) for at in planes])

    return Pair(_row_of(array))(array, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        halves = cgutils.unpack_tuple(builder, arguments[2])
        for half, at in zip(halves, _planes(context, builder, array, *arguments[:2]), strict=True):
            builder.store(lanes.convert(context, builder, half, value.row, _row_of(array)), at, 4)

    return types.void(array, types.intp, value), emit


def load(array: Array, index: int) -> Row:
    """Row `index` of a C-contiguous array, real or complex. Leading axes count as one."""


def store(array: Array, index: int, value: Row) -> None:
    """Write such a row, in the array's precision."""


@overload(load, strict=False)
def _load_either(array: Any, index: Any) -> Any:
    own = _load if isinstance(array.dtype, types.Complex) else lanes.load
    return lambda array, index: own(array, index)


@overload(store, strict=False)
def _store_either(array: Any, index: Any, value: Any) -> Any:
    own = _store if isinstance(array.dtype, types.Complex) else lanes.store
    return lambda array, index, value: own(array, index, value)


@intrinsic
def nothing(_: Any, array: Any) -> Any:
    """A complex row of zeros in the array's precision."""
    kind = Pair(_row_of(array))
    return kind(array), lambda context, *_: context.get_value_type(kind)(None)


def _is_complex(kind: Any) -> bool:
    return isinstance(kind, Pair | types.Complex)


@overload(operator.add, strict=False)
def _add(a: Any, b: Any) -> Any:
    if isinstance(a, Pair) and isinstance(b, Pair):
        return lambda a, b: pair(a.real + b.real, a.imag + b.imag)
    return (lambda a, b: pair(a.real + b, a.imag)) if isinstance(a, Pair) else None


@overload(operator.sub, strict=False)
def _subtract(a: Any, b: Any) -> Any:
    if isinstance(a, Pair) and isinstance(b, Pair):
        return lambda a, b: pair(a.real - b.real, a.imag - b.imag)
    return None


@overload(operator.mul, strict=False)
def _multiply(a: Any, b: Any) -> Any:
    """A real factor comes first."""
    if not isinstance(b, Pair):
        return None
    if _is_complex(a):
        return lambda a, b: pair(
            a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
        )
    return lambda a, b: pair(a * b.real, a * b.imag)


@borrowing
def conjugate(z: Row) -> Row:
    return pair(z.real, -1 * z.imag)


@borrowing
def times_i(z: Row) -> Row:
    return pair(-1 * z.imag, z.real)


@borrowing
def square(z: Row) -> Row:
    return z.real * z.real + z.imag * z.imag


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Four perfect shuffles of sixteen rows are their transpose."""
    half = LANES // 2
    masks = [
        ir.VectorType(cgutils.int32_t, LANES)(
            [k + side for k in range(first, first + half) for side in (0, LANES)]
        )
        for first in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = itertools.product(range(half), masks)
        rows = [builder.shuffle_vector(rows[k], rows[k + half], mask) for k, mask in pairs]
    return rows


@intrinsic
def _transpose(_: Any, source: Any, first: Any, target: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offsets = [[cgutils.int32_t(2 * row)] for row in range(LANES)]
        sources = _planes(context, builder, source, *arguments[:2])
        targets = _planes(context, builder, target, *arguments[2:])
        for before, after in zip(sources, targets, strict=True):
            rows = [builder.load(builder.gep(before, offset), align=4) for offset in offsets]
            for row, offset in zip(_transposed(builder, rows), offsets, strict=True):
                builder.store(row, builder.gep(after, offset), 4)

    return types.void(source, types.intp, target, types.intp), emit


@borrowing
def transpose(source: Array, first: int, target: Array, start: int) -> None:
    """Copy the square of complex rows from `first` on to that from `start` on, transposed."""
    _transpose(source, first, target, start)
