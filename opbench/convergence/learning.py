"""The studies that fit models: the error against the samples, and against the parameters."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opbench import baselines
from opbench.convergence.series import Series
from opbench.errors import OpbenchError
from opbench.exponents import exponents
from opbench.noise import Noise
from opbench.ranking.contest import Contest
from opbench.ranking.entrants import Function
from opbench.ranking.resources import require_room
from opbench.ranking.results import Result
from opbench.recipes.resolved import rounded
from opbench.spaces import Euclidean

FRAMENET_SIZES = (1, 2, 4, 8, 16, 32)
LIPSCHITZ_OUTPUTS = (2, 4, 8, 16, 32, 64)


def _fits(
    contest: Contest, model: str, noise: Noise, runs: Sequence[tuple[int, Any]], repeats: int
) -> list[list[Result]]:
    """For each run's n and arguments, a result for every repeat."""

    def fit(n: int, arguments: dict[str, Any], repeat: int) -> Result:
        setting = contest.protocol.setting(noise, n, None, None)
        if shipped := contest.shipped(model, arguments, setting, repeat):
            return shipped
        require_room(contest.protocol.metadata, setting, [model])
        entrant = Function(baselines.get(model))
        (result,) = contest.enter(model, "baseline", entrant, arguments, [setting], repeat)
        if result.failure:
            raise OpbenchError(f"{model} failed at n = {n:,}: {result.failure}.")
        return result

    by_repeat = [[fit(*run, repeat) for run in runs] for repeat in range(repeats)]
    return [list(results) for results in zip(*by_repeat, strict=True)]


def _series(study: str, label: str, fits: list[list[Result]], *bound: Any) -> Series:
    x = [[r.setting.n if study == "samples" else r.parameters for r in row] for row in fits]
    errors = np.array([[r.score.mse for r in row if r.score] for row in fits])
    cut = sum(not result.converged for row in fits for result in row)
    proven, theorem = bound
    return Series(study, label, np.array(x).mean(1), errors, proven, theorem, cut)


def against_samples(
    contest: Contest, sizes: list[int], level: float, repeats: int
) -> Iterator[Series]:
    metadata = contest.protocol.metadata
    if not (kappa := metadata.kappa) or not metadata.resolved:
        return
    if isinstance(metadata.spaces.y, Euclidean):
        kinds, models = ["white"], {"sobolev-ball": (kappa / (kappa + 1), "RWZ 4.1")}
    else:
        kinds = ["white", "subgaussian"]
        theorem = "RWZ Remark 4.3" if metadata.resolved.measure.law == "ball" else "RWZ 4.2"
        models = {
            "framenet-relu-sparse": (kappa / (kappa + 1), theorem),
            "framenet-relu": (kappa / (kappa + 2), "RWZ 3.15 (ii)"),
        }
    for kind in kinds:
        sigma = Noise.at_level(kind, level, metadata.spaces.y, metadata.signal).sigma
        noise = Noise.on(metadata.spaces.y, kind, rounded(sigma, digits=2))
        for model, bound in models.items():
            fits = _fits(contest, model, noise, [(n, {}) for n in sizes], repeats)
            yield _series("samples", f"{model}, {kind} noise {noise.sigma:g}", fits, *bound)


def against_parameters(contest: Contest, n: int, repeats: int) -> Iterator[Series]:
    """The theorems bound the best network of each size. Fits to clean data stand in for it."""
    metadata = contest.protocol.metadata
    smoothness = exponents(metadata)
    if metadata.kappa and not isinstance(metadata.spaces.y, Euclidean):
        model, sizes, bound = "framenet-relu-sparse", FRAMENET_SIZES, (metadata.kappa, "RWZ 3.10")
    elif smoothness and smoothness.parameters:
        model, sizes = "lipschitz-fourier", LIPSCHITZ_OUTPUTS
        bound = smoothness.parameters, "SSZ 5.7"
    else:
        return
    fits = _fits(contest, model, Noise(), [(n, {"N": N}) for N in sizes], repeats)
    yield _series("parameters", f"{model}, n = {n:,}, no noise", fits, *bound)
