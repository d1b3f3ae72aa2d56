"""A row of complex numbers inside a kernel, as a pair of real rows.

In a complex array of shape (..., LANES), each row holds its real parts and then its imaginary ones.
So NumPy cannot read it; `planar` makes one.
"""

import itertools
import operator
from collections.abc import Callable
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


def _part_of(array: Any) -> Lanes:
    """As much of a row as one register holds."""
    number = _row_of(array).dtype
    return Lanes(number, lanes.REGISTER_BITS // number.bitwidth)


def _planes(context: Any, builder: Any, kind: Any, piece: Lanes, at: Any) -> list[Any]:
    """The addresses of a piece's real and imaginary parts. `at` is its array, row and place."""
    array, index, place = at
    data = context.make_array(kind)(context, builder, array).data
    pieces = builder.bitcast(data, context.get_value_type(piece).as_pointer())
    in_a_row = LANES // piece.width
    real = builder.gep(pieces, [builder.add(builder.mul(index, index.type(2 * in_a_row)), place)])
    return [real, builder.gep(real, [index.type(in_a_row)])]


def _accessors(piece_of: Callable[[Any], Lanes]) -> tuple[Any, Any]:
    @intrinsic
    def load_piece(_: Any, array: Any, index: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            planes = _planes(context, builder, array, piece_of(array), arguments)
            halves = [builder.load(at, align=4) for at in planes]
            return cgutils.make_anonymous_struct(builder, halves)

        return Pair(piece_of(array))(array, types.intp, types.intp), emit

    @intrinsic
    def store_piece(_: Any, array: Any, index: Any, place: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            piece, halves = piece_of(array), cgutils.unpack_tuple(builder, arguments[3])
            planes = _planes(context, builder, array, piece, arguments[:3])
            for half, at in zip(halves, planes, strict=True):
                builder.store(lanes.convert(context, builder, half, value.row, piece), at, 4)

        return types.void(array, types.intp, types.intp, value), emit

    return load_piece, store_piece


_load, _store = _accessors(_row_of)
# For a loop that keeps so many values that whole rows of them would not fit in the registers.
load_part, store_part = _accessors(_part_of)


@intrinsic
def parts(_: Any, array: Any) -> Any:
    """How many of them make up a row."""
    count = LANES // _part_of(array).width
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def load(array: Array, index: int) -> Row:
    """Row `index` of a C-contiguous array, real or complex. Leading axes count as one."""


def store(array: Array, index: int, value: Row) -> None:
    """Write such a row, in the array's precision."""


@overload(load, strict=False)
def _load_either(array: Any, index: Any) -> Any:
    if isinstance(array.dtype, types.Complex):
        return lambda array, index: _load(array, index, 0)
    return lambda array, index: lanes.load(array, index)


@overload(store, strict=False)
def _store_either(array: Any, index: Any, value: Any) -> Any:
    if isinstance(array.dtype, types.Complex):
        return lambda array, index, value: _store(array, index, 0, value)
    return lambda array, index, value: lanes.store(array, index, value)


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
    """Exchange the corners of the square, then those of its quarters, and so on."""
    width = len(rows)
    mask = ir.VectorType(cgutils.int32_t, width)
    for gap in (width >> power for power in range(1, width.bit_length())):
        left = [k + (width - gap) * bool(k & gap) for k in range(width)]
        for low in (k for k in range(width) if not k & gap):
            rows[low], rows[low + gap] = (
                builder.shuffle_vector(rows[low], rows[low + gap], mask([k + by for k in left]))
                for by in (0, gap)
            )
    return rows


@intrinsic
def _transpose(_: Any, source: Any, first: Any, target: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        part = _part_of(source)

        def tile(at: Any, down: int, across: int, plane: int) -> list[Any]:
            array, top = at
            rows = (builder.add(top, top.type(down * part.width + k)) for k in range(part.width))
            places = ((array, row, top.type(across)) for row in rows)
            return [_planes(context, builder, source, part, at)[plane] for at in places]

        tiles = range(LANES // part.width)
        for down, plane, across in itertools.product(tiles, range(2), tiles):
            before = tile(arguments[:2], down, across, plane)
            rows = _transposed(builder, [builder.load(at, align=4) for at in before])
            for row, at in zip(rows, tile(arguments[2:], across, down, plane), strict=True):
                builder.store(row, at, 4)

    return (types.void(source, types.intp, target, types.intp), emit) if source == target else None


@borrowing
def transpose(source: Array, first: int, target: Array, start: int) -> None:
    """Copy the square of complex rows from `first` on to that from `start` on, transposed."""
    _transpose(source, first, target, start)
