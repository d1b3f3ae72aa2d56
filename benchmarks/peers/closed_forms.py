"""Peer: the two maps in closed form, as a NumPy script would evaluate them."""

import numpy as np
from krylov import Script

from opbench_generators.problems import make_problem


def singular_values(resolved, dtype):
    """A symmetric eigenproblem is cheaper than an SVD, and min(s, 0.1) / s is 1 for a small s."""

    def solve(a):
        squares, v = np.linalg.eigh(a.mT @ a)
        return a @ (v * (0.1 / np.sqrt(np.maximum(squares, 0.01)))[:, None]) @ v.mT

    def flat(y):
        return y.reshape(len(y), -1)

    return Script(lambda x: [x.reshape(-1, 16, 16).astype(dtype)], solve, flat)


def regression(resolved, dtype):
    basis, terms, _ = make_problem(resolved.problem, resolved.dim).series(2)
    box = basis.decoder([np.zeros(1)] * 2).box(terms[None])[0].astype(dtype)
    mean, box[0, 0] = box[0, 0], 0

    def waves(points):
        """1, and then each wavenumber's sine and cosine, by repeated multiplication."""
        turn = np.exp(-2j * np.pi * points)[:, None]
        powers = np.cumprod(np.broadcast_to(turn, (len(points), basis.side // 2)), 1)
        pairs = (2**0.5 * 1j * powers).view(float)
        return np.hstack([np.ones((len(points), 1)), pairs], dtype=dtype)

    def solve(points):
        return mean + np.vecdot(waves(points[:, 0]) @ box, waves(points[:, 1]))

    return Script(lambda x: [(x.astype(float) + 1) / 2], solve, lambda y: y[:, None])
