"""What the specialists' scripts share: their three steps, and conjugate gradients for a batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Script(NamedTuple):
    decode: Callable  # from rows of input coefficients, to the arguments of `solve`
    solve: Callable
    encode: Callable  # from what that returns, to rows of labels


def dot(a, b):
    """For each sample, with no complex conjugate, in a shape that broadcasts."""
    rows = a.reshape(len(a), 1, -1) @ b.reshape(len(b), -1, 1)
    return rows.reshape(-1, *[1] * (a.ndim - 1))


def conjugate_gradients(apply, precondition, b, tolerance):
    """`apply` takes a preconditioned residual, and the residual that it came from."""
    tiny = np.finfo(b.dtype).tiny
    r, z = b.copy(), precondition(b)
    u, p, q, rho = np.zeros_like(z), z, apply(z, r), dot(r, z)
    goal = tolerance**2 * abs(rho).sum()
    for _ in range(500):
        step = rho / (dot(p, q) + tiny)
        u += step * p
        r -= step * q
        z = precondition(r)
        rho, previous = dot(r, z), rho
        if abs(rho).sum() <= goal:
            return u
        keep = rho / (previous + tiny)
        p *= keep
        p += z
        q *= keep
        q += apply(z, r)
    raise RuntimeError("CG did not converge")
