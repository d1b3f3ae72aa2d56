"""The studies that fit models: the error against the samples, and against the parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opbench import baselines
from opbench.convergence.series import Bound, Series
from opbench.errors import OpbenchError
from opbench.ranking.models import Function
from opbench.ranking.resources import require_room
from opbench.ranking.results import Result
from opbench.ranking.runner import Runner
from opbench.recipes.resolved import Resolved, rounded
from opbench.sampling.noise import Noise
from opbench.store import Metadata

FRAMENET_SIZES = (1, 2, 4, 8, 16, 32)
LIPSCHITZ_OUTPUTS = (2, 4, 8, 16, 32, 64)
CUT = 1.25  # a fit is cut if half of its steps leave a squared error this many times as large


def _fit(
    runner: Runner, model: str, noise: Noise, n: int, arguments: dict[str, Any], repeat: int
) -> Result:
    setting = runner.protocol.setting(noise, n, None, None)
    if shipped := runner.shipped(model, arguments, setting, repeat):
        return shipped
    require_room(runner.protocol.metadata, setting, [model])
    entrant = Function(baselines.get(model))
    (result,) = runner.enter(model, "baseline", entrant, arguments, [setting], repeat)
    if result.failure:
        raise OpbenchError(f"{model} failed at n = {n:,}: {result.failure}.")
    return result


def _mse(result: Result) -> float:
    assert result.score
    return result.score.mse


def _is_cut(runner: Runner, result: Result) -> bool:
    """Whether a fit's steps decide its error, as one with half of them shows."""
    if not result.steps:
        return False
    arguments, setting = result.arguments | {"steps": result.steps // 2}, result.setting
    hurried = _fit(runner, result.model, setting.noise, setting.n, arguments, result.repeat)
    return _mse(hurried) > CUT * _mse(result)


def _series(
    runner: Runner, study: str, label: str, fits: list[list[Result]], bound: Bound
) -> Series:
    """`fits` has a row for each repeat."""
    x = [[r.setting.n if study == "samples" else r.parameters for r in row] for row in fits]
    errors = np.array([[_mse(result) for result in row] for row in fits]).T
    floor, cut = runner.protocol.metadata.label_mse, _is_cut(runner, fits[0][-1])
    return Series(study, label, np.array(x).mean(0), errors, bound, floor, cut)


def _in_samples(metadata: Metadata, loss: int, theorem: str) -> Bound:
    """n^-(kappa / (kappa + loss))."""
    best, stated = metadata.origin.theory.best.kappa, metadata.origin.theory.stated.kappa
    return Bound(best / (best + loss), stated / (stated + loss), theorem)


def against_samples(
    runner: Runner, resolved: Resolved, sizes: list[int], level: float, repeats: int
) -> Iterator[Series]:
    metadata = runner.protocol.metadata
    if not metadata.origin.theory.best.kappa:
        return
    if not metadata.y.has_values:
        models = {"white": {"sobolev-ball": _in_samples(metadata, 1, "RWZ 4.1")}}
    else:
        theorem = "RWZ Remark 4.3" if resolved.input.measure.law == "ball" else "RWZ 4.2"
        sparse, full = _in_samples(metadata, 1, theorem), _in_samples(metadata, 2, "RWZ 3.15 (ii)")
        minimisers = {"framenet-erm-sparse": sparse, "framenet-erm": full}
        regularised = {"framenet-relu-sparse": sparse, "framenet-relu": full}
        models = {"white": minimisers | regularised, "subgaussian": regularised}
    for kind, bounds in models.items():
        sigma = Noise.at_level(kind, level, metadata.y, metadata.signal).sigma
        noise = Noise.on(metadata.y, kind, rounded(sigma, digits=2))
        for model, bound in bounds.items():
            fits = [
                [_fit(runner, model, noise, n, {}, repeat) for n in sizes]
                for repeat in range(repeats)
            ]
            yield _series(runner, "samples", f"{model}, {kind} noise {noise.sigma:g}", fits, bound)


def against_parameters(runner: Runner, n: int, repeats: int) -> Iterator[Series]:
    """The theorems bound the best network of each size. Fits to clean data stand in for it."""
    metadata = runner.protocol.metadata
    best, stated = metadata.origin.theory.best, metadata.origin.theory.stated
    if best.kappa and metadata.y.has_values:
        model, sizes = "framenet-relu-sparse", FRAMENET_SIZES
        bound = Bound(best.kappa, stated.kappa, "RWZ 3.10")
    elif best.parameters:
        model, sizes = "lipschitz-fourier", LIPSCHITZ_OUTPUTS
        bound = Bound(best.parameters, stated.parameters, "SSZ 5.7")
    else:
        return
    fits = [
        [_fit(runner, model, Noise(), n, {"N": N}, repeat) for N in sizes]
        for repeat in range(repeats)
    ]
    yield _series(runner, "parameters", f"{model}, n = {n:,}, no noise", fits, bound)
