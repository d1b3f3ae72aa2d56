"""Least squares over a Sobolev ball (Reinhardt, Wang and Zech, (4.2) and Theorem 4.1).

    minimise sum of (G(x_i) - y_i)^2   over   |G|_{H^s} <= R

As in the theorem, s and R are known. G is sought among the first MODES Fourier modes. The minimiser
is a ridge fit, whose penalty is the Lagrange multiplier of the constraint.
"""

import numpy as np
from scipy.optimize import brentq

from opbench.baselines.model import Arrays, Model
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces import Fourier
from opbench.values import Array

MODES = 1024


def _basis(data: Dataset, smoothness: float) -> Fourier:
    return Fourier(dim=data.x_space.modes, modes=MODES, sobolev=smoothness)


def _places(data: Dataset) -> Array:
    return (data.as_coefficients().x.astype(float) + 1) / 2


def within_ball(features: Array, y: Array, radius: float) -> Array:
    """The weights of norm at most `radius` that fit best."""
    squares, axes = np.linalg.eigh(features.T @ features)
    kept = squares > 1e-15 * squares[-1]
    squares, axes = squares[kept], axes[:, kept]
    scores = axes.T @ (features.T @ y)

    def excess(penalty: float) -> float:
        return 1 / radius - 1 / float(np.linalg.norm(scores / (squares + penalty)))

    largest = np.linalg.norm(scores) / radius
    penalty = brentq(excess, 0, largest, xtol=1e-300) if excess(0) > 0 else 0
    return np.asarray(axes @ (scores / (squares + penalty)))


def fit(train: Dataset) -> Model:
    origin = train.metadata.origin
    refusal = "sobolev-ball needs a known smoothness and norm; use it on regression."
    if origin.problem != "regression":
        raise InputError(refusal)
    resolved = origin.generated(refusal).resolved
    smoothness, places = resolved.problem["smoothness"], _places(train)
    basis = _basis(train, smoothness)
    waves = [basis.factors(0, x)[:, j] for x, j in zip(places.T, basis.index.T, strict=True)]
    features = np.prod(waves, axis=0) * basis.weight
    weights = within_ball(features, train.y[:, 0].astype(float), resolved.problem["norm"])
    return Model("sobolev_ball", {"weights": weights, "smoothness": np.array(smoothness)}, MODES)


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    basis = _basis(inputs, float(arrays["smoothness"]))
    return basis.evaluate(arrays["weights"], _places(inputs))[:, None]
