"""The models to beat. Each is a module with `fit(train) -> predict`, and an entry in BASELINES."""

import json
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, NamedTuple, cast

import numpy as np

from opbench.baselines.model import Model
from opbench.errors import unknown
from opbench.exchange.arrayfiles import reading
from opbench.extras import require


class Baseline(NamedTuple):
    module: str
    needs: str | None = None  # a library beyond NumPy
    settings: tuple[tuple[str, Any], ...] = ()


PLUGINS = "opbench.baselines"
BASELINES = {
    "mean": Baseline("mean"),
    "ridge": Baseline("ridge"),
    "kernel-ridge": Baseline("kernel_ridge"),
    "polynomial-chaos": Baseline("polynomial_chaos"),
    "framenet-relu": Baseline("framenet", "torch"),
    "framenet-relu-sparse": Baseline("framenet", "torch", (("sparse", True),)),
    "framenet-repu": Baseline("framenet", "torch", (("power", 2),)),
    "framenet-repu-sparse": Baseline("framenet", "torch", (("power", 2), ("sparse", True))),
    "pca-net": Baseline("pca_net", "torch"),
    "deeponet": Baseline("deeponet", "torch"),
    "fno": Baseline("fno", "neuralop"),
}


def names() -> list[str]:
    """Ours, and those that other packages register as a `fit` function."""
    return [*BASELINES, *sorted(entry_points(group=PLUGINS).names - BASELINES.keys())]


def check(name: str) -> None:
    if name not in (known := names()):
        raise unknown("baseline", name, known)


def get(name: str) -> Callable[..., Model]:
    """A baseline's `fit`."""
    check(name)
    if name not in BASELINES:
        return cast(Callable[..., Model], entry_points(group=PLUGINS)[name].load())
    module, needs, settings = BASELINES[name]
    if needs:
        require(needs, f"The {name} baseline")
    return partial(import_module(f"{__name__}.{module}").fit, **dict(settings))


def load(path: str | os.PathLike[str]) -> Model:
    """A model that `Model.save` wrote. The file holds numbers only, and runs no code."""
    with reading(path), np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
        model = Model(arrays=arrays, **json.loads(str(arrays.pop("about"))))
    modules = {baseline.module for baseline in BASELINES.values()}
    if model.module not in modules:
        raise unknown("baseline module", model.module, sorted(modules))
    return model
