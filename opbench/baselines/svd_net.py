"""One scalar network, applied to every singular value (Schwab, Stein and Zech, section 7.2.3).

With A = sum of s_j w_j (x) v_j, the number w_j . y v_j observes f(s_j). So the whole map is learnt
by regression on a line. The network has one hidden layer of ReLU units, which makes it piecewise
linear. Its kinks are added one at a time, where they help most, while the Bayesian information
criterion falls.
"""

import numpy as np

from opbench.baselines.model import Arrays, Model
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.values import Array

MAX_UNITS = 32
MAX_VALUES = 2**18


def _matrices(data: Dataset) -> Array:
    space = data.x_space
    if space.has_values or space.dim != 2 or space != data.y_space:
        raise InputError("svd-net maps matrices to matrices; use it on singular-values.")
    return data.as_coefficients().x.astype(float).reshape(-1, *space.shape)


def singular_pairs(matrices: Array, y: Array) -> tuple[Array, Array]:
    """Each matrix's singular values, and what its output has in their places."""
    w, s, v = np.linalg.svd(matrices.astype(float), full_matrices=False)
    return s, np.einsum("nij,nij->nj", w, y.reshape(matrices.shape) @ v.mT)


def _units(s: Array, kinks: Array) -> Array:
    return np.maximum(0, s[..., None] - kinks)


def _best_kink(s: Array, observed: Array, kinks: Array) -> tuple[float, float]:
    """The kink that lowers the squared residual most, and what it leaves. `s` must fall."""
    basis = np.linalg.qr(_units(s, kinks))[0]
    residual = observed - basis @ (basis.T @ observed)
    # A unit's inner products, for a kink at each value, are running sums over the larger values.
    columns = np.column_stack([residual, basis, s, np.ones_like(s)])
    products = np.cumsum(columns * s[:, None], 0) - s[:, None] * np.cumsum(columns, 0)
    squares = products[:, -2] - s * products[:, -1]
    new = squares - (products[:, 1:-2] ** 2).sum(1)
    gains = products[:, 0] ** 2 / np.where(new > 1e-9 * squares.max(), new, np.inf)
    best = gains.argmax()
    return s[best], max(residual @ residual - gains[best], 0)


def fit(train: Dataset) -> Model:
    matrices = _matrices(train)
    count = MAX_VALUES // min(matrices.shape[1:])
    s, observed = singular_pairs(matrices[:count], train.as_coefficients().y[:count])
    order = np.argsort(-s, axis=None)
    s, observed = s.ravel()[order], observed.ravel()[order]

    rounding = 1e-14 * observed @ observed
    kinks, left = np.zeros(1), float(observed @ observed)  # the unit at zero makes f(0) = 0
    while len(kinks) < min(MAX_UNITS, len(s) / 4):
        kink, after = _best_kink(s, observed, kinks)
        if len(s) * np.log((left + rounding) / (after + rounding)) < 3 * np.log(len(s)):
            break
        kinks, left = np.append(kinks, kink), after
    slopes = np.linalg.lstsq(_units(s, kinks), observed)[0]
    return Model("svd_net", {"kinks": kinks, "slopes": slopes}, 2 * len(kinks) - 1)


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    w, s, v = np.linalg.svd(_matrices(inputs), full_matrices=False)
    values = _units(s, arrays["kinks"]) @ arrays["slopes"]
    return (w * values[:, None] @ v).reshape(len(w), -1)
