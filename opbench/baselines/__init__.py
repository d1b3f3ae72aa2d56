"""The models to beat. Each is a module with `fit(train) -> predict`, and an entry in BASELINES."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, NamedTuple, cast

import numpy as np

from opbench.base.arrayfiles import reading
from opbench.base.extras import require
from opbench.base.prose import Prose, citation
from opbench.baselines import fitted, gauss_newton, persistence
from opbench.baselines.model import Model
from opbench.errors import unknown
from opbench.loader import Dataset
from opbench.store import Metadata

TORCH = ("torch", "pytorch_optimizer")
RWZ, SSZ = citation("reinhardt2024statistical"), citation("schwab2023deep")


class Baseline(NamedTuple):
    module: str
    in_words: Prose | str = "a further model"  # for a paper's methods; variants share them
    needs: tuple[str, ...] = ()  # libraries beyond NumPy
    settings: tuple[tuple[str, Any], ...] = ()
    suits: Callable[[Metadata], bool] = lambda _: True  # the data that it is fitted to by default
    bytes_per_sample: int = 0  # of memory that a fit takes, beyond the data
    optimiser_note: str = ""  # for a paper, where SOAP does not train all of a network


def _has_grids(metadata: Metadata) -> bool:
    return metadata.x.has_grids and metadata.y.has_grids


def _has_points(metadata: Metadata) -> bool:
    return metadata.x.has_values and metadata.y.has_values


def _problem_is(kind: str) -> Callable[[Metadata], bool]:
    return lambda metadata: metadata.origin.problem == kind


def _framenet(**settings: Any) -> Baseline:
    in_words = "FrameNet" + RWZ
    return Baseline("framenet", in_words, TORCH, tuple(settings.items()), bytes_per_sample=80_000)


def _minimiser(**settings: Any) -> Baseline:
    """For the studies of rates, and on a leaderboard only by name."""
    return _framenet(**settings)._replace(
        module="framenet_erm", in_words="FrameNet without a penalty" + RWZ, suits=lambda _: False
    )


def _lipschitz(approximator: str) -> Baseline:
    in_words, settings = "the Lipschitz operator network" + SSZ, (("approximator", approximator),)
    return Baseline("lipschitz", in_words, TORCH, settings, _problem_is("obstacle"))


PLUGINS = "opbench.baselines"
BASELINES = {
    "mean": Baseline("mean", "the mean of the training labels"),
    "ridge": Baseline("ridge", "ridge regression", bytes_per_sample=10_000),
    "kernel-ridge": Baseline("kernel_ridge", "kernel ridge regression", bytes_per_sample=70_000),
    "polynomial-chaos": Baseline(
        "polynomial_chaos", "a polynomial chaos expansion", bytes_per_sample=70_000
    ),
    "framenet-relu": _framenet(),
    "framenet-relu-sparse": _framenet(sparse=True),
    "framenet-repu": _framenet(power=2),
    "framenet-repu-sparse": _framenet(power=2, sparse=True),
    "pca-net": Baseline(
        "pca_net", "PCA-Net" + citation("bhattacharya2021model"), TORCH, bytes_per_sample=80_000
    ),
    "deeponet": Baseline(
        "deeponet", "DeepONet" + citation("lu2021learning"), TORCH, suits=_has_grids
    ),
    "fno": Baseline(
        "fno",
        "the Fourier neural operator" + citation("li2021fourier"),
        ("neuralop", *TORCH),
        suits=_has_grids,
        optimiser_note="with Adam for the spectral weights of the FNO",
    ),
    "unet": Baseline("unet", "a U-Net" + citation("ronneberger2015unet"), TORCH, suits=_has_grids),
    "transolver": Baseline(
        "transolver",
        "a Transolver"
        + citation("wu2024transolver")
        + " that is far smaller than the published one",
        TORCH,
        suits=_has_points,
    ),
    "lipschitz-relu": _lipschitz("relu"),
    "lipschitz-fourier": _lipschitz("fourier"),
    "lipschitz-nestnet": _lipschitz("nestnet"),
    "lipschitz-fles": _lipschitz("fles"),
    "svd-net": Baseline(
        "svd_net", "a network of the singular values" + SSZ, suits=_problem_is("singular-values")
    ),
    "sobolev-ball": Baseline(
        "sobolev_ball", "least squares over a Sobolev ball" + RWZ, suits=_problem_is("regression")
    ),
    "gauss-newton": Baseline(
        "gauss_newton",
        "the most probable input, found by the Gauss-Newton method",
        suits=gauss_newton.suits,
    ),
    "persistence": Baseline(
        "persistence", "a repetition of the last given state", suits=persistence.suits
    ),
    "framenet-erm": _minimiser(),
    "framenet-erm-sparse": _minimiser(sparse=True),
}


def names() -> list[str]:
    """Ours, and those that other packages register as a `fit` function."""
    return [*BASELINES, *sorted(entry_points(group=PLUGINS).names - BASELINES.keys())]


def suited_to(metadata: Metadata) -> list[str]:
    return [name for name in names() if name not in BASELINES or BASELINES[name].suits(metadata)]


def check(name: str) -> None:
    if name not in BASELINES and name not in (known := names()):
        raise unknown("baseline", name, known)


def get(name: str) -> Callable[..., Model]:
    """A baseline's `fit`."""
    check(name)
    if name not in BASELINES:
        return cast(Callable[..., Model], entry_points(group=PLUGINS)[name].load())
    baseline = BASELINES[name]
    for library in baseline.needs:
        require(library, f"The {name} baseline")
    return partial(import_module(f"{__name__}.{baseline.module}").fit, **dict(baseline.settings))


def load(path: str | os.PathLike[str], fitted_to: Dataset | None = None) -> Model:
    """A model that `Model.save` wrote. The file holds arrays only, and runs no code.

    Args:
        path: The file.
        fitted_to: Any split of its training data. Files of opbench 0.2 and earlier do not record
            the size of their inputs, and need this to be right on another measure.
    """
    with reading(path), np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
        model = Model(arrays=arrays, **json.loads(str(arrays.pop("about"))))
    if model.module == "fno" and fitted.lacks_record(arrays):
        model = replace(model, module="small_fno")
    if fitted_to is not None and fitted.lacks_record(arrays):
        model = replace(model, arrays=fitted.with_record(arrays, fitted_to))
    modules = {"small_fno", *(baseline.module for baseline in BASELINES.values())}
    if model.module not in modules:
        raise unknown("baseline module", model.module, sorted(modules))
    return model
