"""SIMD across samples: a numba type that holds one number for each of LANES samples.

Kernels work on arrays of shape (nodes, LANES). `load` takes a row as one value, arithmetic acts on
all its lanes, and `store` puts it back, so a kernel reads like the code for a single sample. LLVM
maps the value to whatever vector registers the processor has.
"""

import ctypes
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from opbench.values import Array

REGISTER_BITS = 512 if binding.get_host_cpu_features().get("avx512f") else 256
LANES = REGISTER_BITS // 32  # more would spill out of the registers, and sooner out of the cache
MOST_LANES = 16  # on any processor
CACHE_LINE = 64
TRANSPOSED_AT_ONCE = 128  # rows, so that a transposition stays in the first-level cache


@cache
def _sources(folder: Path) -> str:
    paths = sorted({*folder.glob("*.py"), Path(__file__)})
    return xxhash.xxh3_64_hexdigest(b"".join(map(Path.read_bytes, paths)))


class _QuickCache(FunctionCache):
    """numba's own first imports all that compiling needs, which takes a quarter of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compiled on first use, and kept on disk for this version of the files beside it."""
    # numba watches only the function's own file, but it names its cache after the function.
    function.__qualname__ += f"_{_sources(Path(function.__code__.co_filename).parent)}"
    compiled = njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled._cache = _QuickCache(function)
    return compiled


# Called from kernels alone, which saves compiling a wrapper for Python. It makes no array, and so
# need not count references, which can take half of the time.
BORROWING = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
borrowing = njit(**BORROWING)
# A tuple of arrays is passed as hundreds of numbers, unless the call is inlined.
inlined = njit(**BORROWING, forceinline=True)

Row = Any  # LANES numbers, inside a kernel


def empty(*shape: int, dtype: DTypeLike) -> Array:
    """An array of shape (*shape, LANES) whose rows do not straddle cache lines."""
    raw = np.empty(math.prod(shape) * LANES * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw))  # much sooner than by raw.ctypes
    return np.ndarray((*shape, LANES), dtype, raw, -address % CACHE_LINE)


def groups(count: int, width: int = LANES) -> Iterator[slice]:
    """So many samples, `width` at a time."""
    return (slice(start, min(start + width, count)) for start in range(0, count, width))


def solve_all(
    solve: Callable[..., tuple[Array, Array]], dtype: DTypeLike, *rows: Array
) -> tuple[Array, Array]:
    """The solutions, and which of them converged. `solve` gives both packed, for one group."""
    solutions, converged = np.empty(rows[0].shape, dtype), np.empty(len(rows[0]), bool)
    for group in groups(len(solutions)):
        packed, is_done = solve(*(each[group] for each in rows))
        unpack(packed, solutions[group])
        converged[group] = is_done[: group.stop - group.start]
    return solutions, converged


def pack(samples: Array, dtype: DTypeLike) -> Array:
    """Up to LANES rows of nodal values, as (nodes, LANES). The last row fills the spare lanes."""
    packed = empty(samples.shape[1], dtype=dtype)
    interleave(np.ascontiguousarray(samples), packed)
    return packed


@kernel
def interleave(samples: Array, packed: Array) -> None:
    """`pack`, into an array that exists."""
    for first in range(0, len(packed), TRANSPOSED_AT_ONCE):
        rows = packed[first : first + TRANSPOSED_AT_ONCE]
        for lane in range(LANES):
            sample = samples[min(lane, len(samples) - 1), first:]
            for node in range(len(rows)):
                rows[node, lane] = sample[node]


@kernel
def unpack(packed: Array, samples: Array) -> None:
    """Copy the first lanes to the rows of `samples`."""
    for first in range(0, len(packed), TRANSPOSED_AT_ONCE):
        rows = packed[first : first + TRANSPOSED_AT_ONCE]
        for lane in range(len(samples)):
            sample = samples[lane, first:]
            for node in range(len(rows)):
                sample[node] = rows[node, lane]


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def convert(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """A number or a row, as a row of the wanted precision."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, Lanes):
        number = context.cast(builder, value, given, wanted.dtype)
        first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, wanted.width)(None)
        return builder.shuffle_vector(first, first, everywhere)
    if given == wanted:
        return value
    return (builder.fpext if given.dtype < wanted.dtype else builder.fptrunc)(value, vector)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    index = context.cast(builder, arguments[1], index_type, types.intp)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Row `index` of a C-contiguous array. Leading axes count as one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (Lanes(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a row or a number to row `index`, in the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row = convert(context, builder, arguments[2], value, Lanes(array.dtype))
        builder.store(row, _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, value), emit) if array.layout == "C" else None


@intrinsic
def zero(_: Any, array: Any) -> Any:
    """A row of zeros in the array's precision."""
    row = Lanes(array.dtype)
    return row(array), lambda context, *_: context.get_value_type(row)(None)


@intrinsic
def like(_: Any, array: Any, value: Any) -> Any:
    """A row in the array's precision."""
    row = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return convert(context, builder, arguments[1], value, row)

    return row(array, value), emit


def _lanewise(instruction: Callable[..., Any], *operands: Any) -> Any:
    """The typing of an operation in the widest precision among its rows. Numbers adapt."""
    row = max((each for each in operands if isinstance(each, Lanes)), key=lambda each: each.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, operands, strict=True)
        return instruction(builder, *(convert(context, builder, *pair, row) for pair in pairs))

    return row(*operands), emit


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane: `then` if left > right, else `otherwise`."""

    def select(builder: Any, a: Any, b: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), *choices)

    return _lanewise(select, left, right, then, otherwise)


@intrinsic
def sqrt(_: Any, row: Any) -> Any:
    def call(builder: Any, value: Any) -> Any:
        name = f"llvm.sqrt.v{row.width}f{row.dtype.bitwidth}"
        signature = ir.FunctionType(value.type, [value.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, name), [value]
        )

    return _lanewise(call, row)


@borrowing
def maximum(a: Row, b: Row) -> Row:
    return if_greater(b, a, b, a)


@borrowing
def ratio(numerator: Row, denominator: Row) -> Row:
    """The quotient, or 0 in lanes that have nothing left to divide by."""
    return if_greater(denominator, 0, numerator / denominator, 0)


@borrowing
def any_positive(numbers: Array) -> bool:
    found = False
    for lane in range(LANES):
        found |= numbers[lane] > 0
    return found


def _define(function: Callable[..., Any], instruction: str) -> None:
    def fused(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    def result(a: Any, b: Any) -> Any:
        is_real = all(isinstance(own, Lanes | types.Number) for own in (a, b))
        has_row = Lanes in (type(a), type(b))
        return _lanewise(fused, a, b)[0].return_type if is_real and has_row else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _lanewise(fused, *signature.args)[1](context, builder, signature, arguments)

    type_callable(function)(lambda _: result)
    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *operands)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
