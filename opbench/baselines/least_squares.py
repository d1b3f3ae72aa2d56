"""Ridge regression with a penalty for each output, chosen by generalised cross-validation.

One eigendecomposition serves every output and penalty. An output in which nothing but noise can be
found gets an infinite penalty, which is how these models truncate.
"""

from typing import NamedTuple

import numpy as np

from opbench.values import Array

PENALTIES = np.geomspace(1e-15, 1e2, 52)  # over the largest eigenvalue
EVIDENCE = 4  # the gain, in units of one sample's variance, that an output must show


class Fit(NamedTuple):
    weights: Array  # (features, outputs); for a kernel, (samples, outputs)
    intercept: Array
    penalty: Array
    risk: Array  # each output's estimated mean squared error on new observations


def shrunk(estimate: Array, variance: Array) -> Array:
    """Zero for an estimate within its noise, and nearly itself for one well clear of it."""
    squared = np.maximum(estimate**2, np.finfo(float).tiny)
    return estimate * np.maximum(0, 1 - 3 * variance / squared)


class _Spectrum:
    def __init__(self, gram: Array, samples: int) -> None:
        values, vectors = np.linalg.eigh(gram)
        self.top = max(values[-1], 1e-100)
        kept = values > 1e-15 * self.top
        # Centring leaves one eigenvalue at zero, which rounding must not bring back.
        kept[: max(0, len(values) - samples + 1)] = False
        self.values, self.vectors, self.samples = values[kept], vectors[:, kept], samples

    def choose(self, scores: Array, y: Array, noise: Array) -> tuple[Array, Array]:
        """Penalties and risks, from centred outputs and their scores on the left eigenvectors."""
        n, total = self.samples, (y**2).sum(0)
        penalties = np.append(self.top * PENALTIES, 1e200)[:, None]
        left = 1 / (1 + self.values / penalties)
        unreached = np.maximum(0, total - (scores**2).sum(0)) * (len(self.values) < n - 1)
        residual = left**2 @ scores**2 + unreached
        freedom = np.maximum(1e-9, left.sum(1) + max(0, n - 1 - len(self.values)))[:, None]
        risk = n * residual / freedom**2
        # Near interpolation the estimate is erratic. Nor can it truly be far below the noise.
        erratic = (freedom < 1.5 * np.sqrt(n)) | (residual / freedom < noise / 2)
        risk[:-1][erratic[:-1]] = np.inf
        risk[:-1] *= 1 + EVIDENCE / n
        best = risk.argmin(0)
        return penalties[best, 0], risk[best, np.arange(len(best))]


class KernelRidge:
    def __init__(self, kernel: Array) -> None:
        self.mean = kernel.mean(0)
        centred = kernel - self.mean - self.mean[:, None] + self.mean.mean()
        self.spectrum = _Spectrum(centred, len(kernel))

    def risk(self, y: Array, noise: Array) -> Array:
        """That of `fit`, without the cost of its weights."""
        centred = y - y.mean(0)
        return self.spectrum.choose(self.spectrum.vectors.T @ centred, centred, noise)[1]

    def fit(self, y: Array, noise: Array) -> Fit:
        spectrum, mean = self.spectrum, y.mean(0)
        scores = spectrum.vectors.T @ (y - mean)
        penalty, risk = spectrum.choose(scores, y - mean, noise)
        weights = spectrum.vectors @ (scores / (spectrum.values[:, None] + penalty))
        weights -= weights.mean(0)
        return Fit(weights, shrunk(mean, noise / len(y)) - self.mean @ weights, penalty, risk)


class Ridge:
    """The columns' scales are the prior: a large column is penalised less."""

    def __init__(self, features: Array) -> None:
        self.mean = features.mean(0)
        self.features = centred = features - self.mean
        self.wide = centred.shape[1] >= len(centred)
        gram = centred @ centred.T if self.wide else centred.T @ centred
        self.spectrum = _Spectrum(gram, len(centred))

    def fit(self, y: Array, noise: Array) -> Fit:
        spectrum, mean = self.spectrum, y.mean(0)
        root = np.sqrt(spectrum.values)[:, None]
        if self.wide:
            scores = spectrum.vectors.T @ (y - mean)
        else:
            scores = spectrum.vectors.T @ (self.features.T @ (y - mean)) / root
        penalty, risk = spectrum.choose(scores, y - mean, noise)
        weights = spectrum.vectors @ (scores * (1 if self.wide else root) / (root**2 + penalty))
        weights = self.features.T @ weights if self.wide else weights
        weights[:, penalty > 1e100] = 0
        return Fit(weights, shrunk(mean, noise / len(y)) - self.mean @ weights, penalty, risk)
