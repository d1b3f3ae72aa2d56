"""Peers: the usual ways between coefficients and grids, by FFTs and by PyWavelets."""

import numpy as np
import pywt
from scipy import fft, ndimage


def _to_exponentials(box, axis, size):
    """Along one axis, from 1, sin, cos, sin, ... to the bins of an FFT of this size."""
    box = np.moveaxis(box, axis, -1)
    sines, cosines = (box[..., first::2] / 2**0.5 for first in (1, 2))
    count = sines.shape[-1]
    spectrum = np.zeros((*box.shape[:-1], size), np.result_type(box, 1j))
    spectrum[..., 0] = box[..., 0]
    spectrum[..., 1 : count + 1] += cosines - 1j * sines
    spectrum[..., : -count - 1 : -1] += cosines + 1j * sines
    return np.moveaxis(spectrum, -1, axis)


def by_fft(space, coefficients, size):
    """From waves to a grid: fill a half spectrum, and invert it."""
    side = space.side | 1
    spectrum = np.zeros((len(coefficients), *[side] * space.dim), coefficients.dtype)
    spectrum[:, *space.index.T] = coefficients * space.weight.astype(coefficients.dtype)
    spectrum = _to_exponentials(spectrum, space.dim, size)[..., : min(side, size) // 2 + 1]
    for axis in range(1, space.dim):
        spectrum = _to_exponentials(spectrum, axis, size)
    return fft.irfftn(spectrum, [size] * space.dim, range(1, space.dim + 1), norm="forward")


def from_fft(space, values, library=np):
    """From a 2D grid to waves, for arrays or tensors: gather four bins of a half spectrum."""
    spectrum = library.fft.rfft2(values, norm="forward")
    rows, columns = (space.index.T + 1) // 2
    # Each wave along an axis is the real part of a multiple of an exponential.
    first, second = np.where(space.index == 0, 1, np.where(space.index % 2, 2**0.5 * 1j, 2**0.5)).T
    factors = (
        library.asarray((each * second / 2).astype(np.complex64)) for each in (first, first.conj())
    )
    return sum(
        (spectrum[:, along, columns] * factor).real
        for along, factor in zip((rows, -rows), factors, strict=True)
    )


def _scaling_function_at_integers(wavelet):
    taps = np.pad(2**0.5 * np.array(pywt.Wavelet(wavelet).rec_lo), 20)
    row, column = np.indices((9, 9))
    values, vectors = np.linalg.eig(taps[20 + 2 * row - column])
    fixed = vectors[:, np.abs(values - 1).argmin()].real
    return fixed / fixed.sum()


def by_cascade(rows, size=128):
    """From L2 coefficients of db5 wavelets to the values on a 2D grid."""
    rows = size * np.pad(rows, [(0, 0), (0, size**2 - rows.shape[1])])
    widths = 2 ** np.arange(size.bit_length() - 1)
    details = (rows[:, w**2 : 4 * w**2].reshape(-1, 3, w, w) for w in widths)
    levels = [tuple(np.moveaxis(level, 1, 0)) for level in details]
    values = pywt.waverec2([rows[:, :1, None], *levels], "db5", mode="periodization")
    for axis in (1, 2):
        values = ndimage.convolve1d(values, _scaling_function_at_integers("db5"), axis, mode="wrap")
    return values
