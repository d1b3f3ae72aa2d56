"""Kernels between a sample's state and the spectra in lanes.

A state has the shape (fields, side, side), or (fields, 1, side) on a line. It holds coefficients in
the real Fourier basis: the constant, and then the sine and the cosine of each wavenumber. The
spectra are seen as real numbers, with the shape (fields, rows, 2, LANES).
"""

import math
from functools import partial

from opbench.values import Array
from opbench_generators.solvers.batched.lanes import LANES, borrowing, inlined, kernel, store

ROOT_HALF, ROOT_TWO = math.sqrt(0.5), math.sqrt(2)


@inlined
def _wave(coefficients: Array, k: int) -> complex:
    """Of exp(2 pi i k x), for k >= 0."""
    if k == 0:
        return complex(coefficients[0], 0)
    return complex(ROOT_HALF * coefficients[2 * k], -ROOT_HALF * coefficients[2 * k - 1])


@inlined
def _set_wave(coefficients: Array, k: int, wave: complex) -> None:
    if k == 0:
        coefficients[0] = wave.real
    else:
        coefficients[2 * k], coefficients[2 * k - 1] = ROOT_TWO * wave.real, -ROOT_TWO * wave.imag


@inlined
def _put(planes: Array, row: int, lane: int, wave: complex) -> None:
    planes[row, 0, lane], planes[row, 1, lane] = wave.real, wave.imag


@inlined
def _get(planes: Array, row: int, lane: int) -> complex:
    return complex(planes[row, 0, lane], planes[row, 1, lane])


@borrowing
def pack(states: Array, members: Array, highest: int, spectra: Array) -> None:
    """Lanes that have no sample, or no wave, get zeros."""
    for field in range(states.shape[1]):
        planes, state = spectra[field], states[members[0], field]
        for row in range(2 * len(planes)):
            store(planes, row, 0)
        if len(state) == 1:
            for lane, sample in enumerate(members):
                line = states[sample, field, 0]
                for k in range(highest + 1):
                    _put(planes, k, lane, _wave(line, k))
            continue
        for kx in range(highest + 1):
            for ky in range(highest + 1):
                middle, lane = ky // LANES * (2 * highest + 1) + highest, ky % LANES
                if kx == 0:
                    _put(planes, middle, lane, _wave(state[0], ky))
                    continue
                cosine, sine = _wave(state[2 * kx], ky), _wave(state[2 * kx - 1], ky)
                _put(planes, middle + kx, lane, ROOT_HALF * (cosine - 1j * sine))
                _put(planes, middle - kx, lane, ROOT_HALF * (cosine + 1j * sine))


@borrowing
def unpack(spectra: Array, own_lane: int, highest: int, states: Array) -> None:
    """One sample's first fields. Their waves beyond the highest are set to zero."""
    for field in range(len(spectra)):
        planes, state = spectra[field], states[field]
        for row in range(len(state)):
            for column in range(state.shape[1]):
                state[row, column] = 0
        if len(state) == 1:
            for k in range(highest + 1):
                _set_wave(state[0], k, _get(planes, k, own_lane))
            continue
        for kx in range(highest + 1):
            for ky in range(highest + 1):
                middle, lane = ky // LANES * (2 * highest + 1) + highest, ky % LANES
                ahead, behind = _get(planes, middle + kx, lane), _get(planes, middle - kx, lane)
                if kx == 0:
                    _set_wave(state[0], ky, ahead)
                    continue
                _set_wave(state[2 * kx], ky, ROOT_HALF * (ahead + behind))
                _set_wave(state[2 * kx - 1], ky, ROOT_HALF * 1j * (ahead - behind))


@partial(kernel, _nrt=False, fastmath={"reassoc"})
def needed_waves(states: Array, chosen: Array, share: float, floors: Array, needed: Array) -> None:
    """The least wavenumber beyond which each field has at most this share of its norm or floor."""
    rows, columns = states.shape[2:]
    for place, sample in enumerate(chosen):
        needed[place] = 0
        for field in range(states.shape[1]):
            state, total = states[sample, field], 0.0
            for row in range(rows):
                for column in range(columns):
                    total += float(state[row, column]) ** 2
            left = share**2 * max(total, floors[sample, field] ** 2)
            for j in range(columns - 1, 2 * needed[place], -1):
                for i in range(min(j + 1, rows)):
                    left -= float(state[i, j]) ** 2
                for i in range(j if rows > 1 else 0):
                    left -= float(state[j, i]) ** 2
                if left < 0:
                    needed[place] = (j + 1) // 2
                    break
