"""A grid's orthonormal waves: sines between walls, Hartley's on a torus, and else cosines."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import fft

from opbench.spaces.grid import Placement
from opbench.values import Array


class Waves(NamedTuple):
    """Both transforms act on every axis but the first."""

    analyse: Callable[[Array], Array]
    synthesise: Callable[[Array], Array]
    order: Array  # the flat positions of the waves, from the longest to the shortest


def _hartley(values: Array, axes: tuple[int, ...]) -> Array:
    spectrum = fft.fftn(values, axes=axes, norm="ortho")
    return np.asarray(spectrum.real - spectrum.imag)


def waves(shape: tuple[int, ...], placement: Placement, periodic: bool, walls: bool) -> Waves:
    """For the orthonormal coordinates of the nodes. With `walls`, `shape` is the interior's."""
    axes = tuple(range(1, len(shape) + 1))
    numbers = [np.arange(side) + walls for side in shape]
    if periodic and placement != "vertex":
        analyse = synthesise = partial(_hartley, axes=axes)
        numbers = [np.minimum(k, len(k) - k) for k in numbers]
    else:
        options = {"type": 1 if placement == "vertex" else 2, "axes": axes, "norm": "ortho"}
        transforms = (fft.dstn, fft.idstn) if walls else (fft.dctn, fft.idctn)
        analyse, synthesise = (partial(transform, **options) for transform in transforms)
    squares = reduce(np.add.outer, [k**2 for k in numbers])
    return Waves(analyse, synthesise, np.argsort(squares, axis=None, kind="stable"))
