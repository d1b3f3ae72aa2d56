"""An independent Darcy solver: Fourier collocation, from a store's raw arrays alone."""

import numpy as np
import zarr
from scipy.sparse.linalg import LinearOperator, cg


def _basis(index, size):
    angle = 2 * np.pi * np.outer(np.arange(size) / size, (index + 1) // 2)
    return np.where(index == 0, 1, np.sqrt(2) * np.where(index % 2, np.sin(angle), np.cos(angle)))


def _synthesis(index, size):
    letters = "abc"[: index.shape[1]]
    return ",".join(f"{letter}m" for letter in letters), letters, [_basis(j, size) for j in index.T]


def default_source(x, y=None, z=None):
    w = 2 * np.pi
    if y is None:
        return w**2 * (np.cos(w * x) + np.sin(2 * w * x))
    plane = 2 * np.sin(w * x) * np.cos(w * y) + np.cos(w * x) + np.sin(2 * w * y)
    return w**2 * (plane if z is None else plane + np.sin(w * z))


def solve(a, f, tolerance=1e-13):
    size, dim = len(a), a.ndim
    waves = np.meshgrid(*[2j * np.pi * np.fft.fftfreq(size, 1 / size)] * dim, indexing="ij")
    laplacian = -sum(k**2 for k in waves).real
    laplacian.flat[0] = np.inf

    def multiply(symbol, values):
        return np.fft.ifftn(symbol * np.fft.fftn(values.reshape(a.shape))).real

    def operator(function):
        return LinearOperator((a.size, a.size), lambda u: function(u).ravel(), dtype=float)

    A = operator(lambda u: -sum(multiply(k, a * multiply(k, u)) for k in waves))
    scaling = a**-0.5
    u, failed = cg(
        A,
        f.ravel() - f.mean(),
        rtol=tolerance,
        maxiter=600,
        M=operator(lambda r: scaling * multiply(1 / laplacian, scaling * r.reshape(a.shape))),
    )
    assert not failed
    return u.reshape(a.shape) - u.mean()


def reference(path, count, size):
    """The stored labels, the true ones, and the share of each solution beyond the stored modes.

    `size` must be odd, so that the grid has no ambiguous last wave.
    """
    group = {name: array[:] for name, array in zarr.open_group(path)["train"].arrays()}
    subscripts, axes, x_basis = _synthesis(group["x_index"], size)
    _, _, y_basis = _synthesis(group["y_index"], size)
    f = default_source(*np.meshgrid(*[np.arange(size) / size] * len(axes), indexing="ij"))
    truths, tails = [], []
    for x in group["x"][:count] * group["x_weight"]:
        u = solve(1 + np.einsum(f"m,{subscripts}->{axes}", x, *x_basis, optimize=True), f)
        y = np.einsum(f"{axes},{subscripts}->m", u, *y_basis, optimize=True) / u.size
        kept = np.einsum(f"m,{subscripts}->{axes}", y, *y_basis, optimize=True)
        truths.append(y / group["y_weight"])
        tails.append(np.linalg.norm(u - kept) / np.linalg.norm(u))
    return group["y_clean"][:count], np.array(truths), np.array(tails)
