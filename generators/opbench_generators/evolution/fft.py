"""Fourier transforms of one series in each lane, in place.

Synthesis leaves the points in a scrambled order, and analysis takes them in the same one. Products
do not mind, so nothing is ever sorted. Both use the kernel exp(+2 pi i j k / n), so analysis gives
wave k at place -k.
"""

import math

import numpy as np

from opbench.values import Array
from opbench_generators.evolution.complex_lanes import (
    conjugate,
    load,
    load_part,
    nothing,
    parts,
    square,
    store,
    store_part,
    times_i,
)
from opbench_generators.solvers.batched.lanes import Row, borrowing

HEIGHT = math.sqrt(3) / 2  # of the cube roots of one
# NumPy's, since numba would compile `transform` again for each of Python's.
SYNTHESIS, ANALYSIS = np.False_, np.True_


@borrowing
def _radix_2(z: Array, span: int, roots: Array, is_analysis: bool) -> None:
    gap, stride = span // 2, len(roots) // span
    for first in range(0, len(z), span):
        for j in range(gap):
            i, turn = first + j, roots[j * stride]
            for part in range(parts(z)):
                a, b = load_part(z, i, part), load_part(z, i + gap, part)
                if is_analysis:
                    b = turn * b
                a, b = a + b, a - b
                store_part(z, i, part, a)
                store_part(z, i + gap, part, b if is_analysis else turn * b)


@borrowing
def _radix_3(z: Array, span: int, roots: Array, is_analysis: bool) -> None:
    gap, stride = span // 3, len(roots) // span
    for first in range(0, len(z), span):
        for j in range(gap):
            i, once, twice = first + j, roots[j * stride], roots[2 * j * stride]
            for part in range(parts(z)):
                a, b = load_part(z, i, part), load_part(z, i + gap, part)
                c = load_part(z, i + 2 * gap, part)
                if is_analysis:
                    b, c = once * b, twice * c
                middle, height = a - 0.5 * (b + c), times_i(HEIGHT * (b - c))
                a, b, c = a + (b + c), middle + height, middle - height
                if not is_analysis:
                    b, c = once * b, twice * c
                store_part(z, i, part, a)
                store_part(z, i + gap, part, b)
                store_part(z, i + 2 * gap, part, c)


@borrowing
def _radix_4(z: Array, span: int, roots: Array, is_analysis: bool) -> None:
    gap, stride = span // 4, len(roots) // span
    for first in range(0, len(z), span):
        for j in range(gap):
            i, turn = first + j, np.uint64(j * stride)
            once, twice, thrice = roots[turn], roots[turn + turn], roots[turn + turn + turn]
            for part in range(parts(z)):
                a, b = load_part(z, i, part), load_part(z, i + gap, part)
                c, d = load_part(z, i + 2 * gap, part), load_part(z, i + 3 * gap, part)
                if j and is_analysis:
                    b, c, d = once * b, twice * c, thrice * d
                even, odd, across = a + c, b + d, times_i(b - d)
                a, b, c, d = even + odd, (a - c) + across, even - odd, (a - c) - across
                if j and not is_analysis:
                    b, c, d = once * b, twice * c, thrice * d
                store_part(z, i, part, a)
                store_part(z, i + gap, part, b)
                store_part(z, i + 2 * gap, part, c)
                store_part(z, i + 3 * gap, part, d)


@borrowing
def transform(z: Array, roots: Array, is_analysis: bool) -> None:
    """The length of z has the factors 2 and 3 alone, and divides that of the roots of one."""
    # Synthesis splits off threes, perhaps a two, and then fours. Analysis goes the other way.
    span = 1 if is_analysis else len(z)
    while span != (len(z) if is_analysis else 1):
        if is_analysis:
            left = len(z) // span
            radix = 4 if left % 4 == 0 else 2 if left % 2 == 0 else 3
            span *= radix
        else:
            is_power_of_four = span & 0x55555555
            radix = 3 if span % 3 == 0 else 4 if is_power_of_four else 2
        if radix == 4:
            _radix_4(z, span, roots, is_analysis)
        elif radix == 3:
            _radix_3(z, span, roots, is_analysis)
        else:
            _radix_2(z, span, roots, is_analysis)
        if not is_analysis:
            span //= radix


@borrowing
def to_points(waves: Array, highest: int, roots: Array, z: Array) -> None:
    """A real series' values, from its waves 0 to `highest`. Each row of z gets two of them."""
    half, zero = len(z), nothing(z)
    for k in range(half // 2 + 1):
        low = load(waves, k) if k <= highest else zero
        high = conjugate(load(waves, half - k)) if half - k <= highest else zero
        even, odd = low + high, times_i(roots[k] * (low - high))
        store(z, k, even + odd)
        if k:
            store(z, half - k, conjugate(even - odd))
    transform(z, roots, SYNTHESIS)


@borrowing
def to_waves(z: Array, highest: int, roots: Array, waves: Array) -> Row:
    """The inverse, times 4 len(z). Returns the sum of the squares of the waves that it drops."""
    transform(z, roots, ANALYSIS)
    half, dropped = len(z), nothing(z).real
    for k in range(half // 2 + 1):
        ahead, behind = load(z, half - k if k else 0), conjugate(load(z, k))
        even, odd = ahead + behind, times_i(roots[k].conjugate() * (ahead - behind))
        low, high = even - odd, conjugate(even + odd)
        if k <= highest:
            store(waves, k, low)
        else:
            dropped += square(low)
        if half - k <= highest:
            store(waves, half - k, high)
        elif 2 * k < half:
            dropped += square(high)
    return dropped
