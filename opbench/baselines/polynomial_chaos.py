"""Polynomial chaos by regularised least squares: Legendre for a uniform law, Hermite for a normal.

A term nu is expected to have a coefficient of about

    |nu|! / nu! * product of (rho size_j^gamma)^nu_j,

as in the Taylor series of a map that is holomorphic in the input. The largest terms make the index
set, and their expected sizes weight the penalty. rho and gamma are chosen by cross-validation, and
so is each output's penalty, which is what adapts the fit to n and the noise.
"""

import heapq
import itertools
import math

import numpy as np
from numpy.polynomial import hermite_e, legendre

from opbench.baselines.coordinates import Vectors, inputs_of, outputs_of, regression
from opbench.baselines.least_squares import Fit, Ridge
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array

MAX_TERMS = 5000
MAX_DEGREE = 12
TUNING_SAMPLES, TUNING_TERMS, TUNING_OUTPUTS = 800, 1500, 128
RHOS = (0.04, 0.08, 0.16, 0.3)
GAMMAS = (0.5, 0.75, 1, 1.25)


def index_set(sizes: Array, count: int) -> tuple[Array, Array]:
    """The largest terms and their expected sizes. A term lists its inputs, padded with -1."""
    order = np.argsort(-sizes, kind="stable")
    ranked = sizes[order].tolist()

    def entry(term: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
        repeats = math.prod(math.factorial(term.count(j)) for j in set(term))
        return -math.factorial(len(term)) / repeats * math.prod(ranked[j] for j in term), term

    # Each sorted tuple is reached once: by repeating its last input, or moving that one on.
    frontier = [entry((0,))]
    found: list[tuple[float, tuple[int, ...]]] = []
    while frontier and len(found) < 3 * count:
        size, term = heapq.heappop(frontier)
        found.append((size, term))
        if len(term) < MAX_DEGREE:
            heapq.heappush(frontier, entry((*term, term[-1])))
        if term[-1] + 1 < len(ranked):
            heapq.heappush(frontier, entry((*term[:-1], term[-1] + 1)))
    largest = sorted(found)[:count]
    terms = np.full((len(largest), MAX_DEGREE), -1)
    for row, (_, term) in zip(terms, largest, strict=True):
        row[: len(term)] = order[list(term)]
    return terms, -np.array([size for size, _ in largest])


def polynomials(z: Array, terms: Array, normal: bool) -> Array:
    """The terms' orthonormal polynomials at the inputs, shape (samples, terms)."""
    degrees = np.arange(MAX_DEGREE + 1)
    vandermonde = hermite_e.hermevander if normal else legendre.legvander
    norms = np.cumprod(np.maximum(1, degrees)) ** -0.5 if normal else np.sqrt(2 * degrees + 1)
    columns = np.ascontiguousarray(z.T)
    values, factors = np.ones((len(terms), len(z))), {}
    for row, term in zip(values, terms.tolist(), strict=True):
        for j in set(term) - {-1}:
            degree = term.count(j)
            if (j, degree) not in factors:
                factors[j, degree] = norms[degree] * vandermonde(columns[j], degree)[:, degree]
            row *= factors[j, degree]
    return values.T


def _fit(data: Vectors, setting: tuple[float, ...], tuning: bool) -> tuple[Array, Fit]:
    rho, gamma = setting
    samples = slice(TUNING_SAMPLES if tuning else None)
    outputs = slice(TUNING_OUTPUTS if tuning else None)
    count = TUNING_TERMS if tuning else min(MAX_TERMS, max(TUNING_TERMS, 3 * len(data.z)))
    terms, sizes = index_set(rho * data.size**gamma, count)
    features = polynomials(data.z[samples], terms, data.is_normal) * sizes
    fitted = Ridge(features).fit(data.y[samples, outputs], data.noise[outputs])
    return terms, fitted._replace(weights=fitted.weights * sizes[:, None])


def fit(train: Dataset) -> Model:
    data = regression(train)
    settings = itertools.product(RHOS, GAMMAS)
    best = min(settings, key=lambda setting: _fit(data, setting, tuning=True)[1].risk.sum())
    terms, fitted = _fit(data, best, tuning=False)
    arrays = {"terms": terms, "normal": np.array(data.is_normal)}
    arrays |= {"weights": fitted.weights, "intercept": fitted.intercept}
    return Model("polynomial_chaos", data.arrays | arrays, int(np.count_nonzero(fitted.weights)))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    features = polynomials(inputs_of(arrays, inputs), arrays["terms"], bool(arrays["normal"]))
    return outputs_of(arrays, features @ arrays["weights"] + arrays["intercept"])
