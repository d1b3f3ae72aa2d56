"""A model's best, median and worst test samples: keeping them, and drawing them."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from opbench.display import figures, meshes
from opbench.ranking.results import Result, Setting
from opbench.recipes.resolved import fingerprint
from opbench.scoring import Score, Scorer
from opbench.scoring.predictions import Predictions
from opbench.store import Metadata
from opbench.values import Array

PLACES = {"best": 0, "median": 0.5, "worst": 1}
TITLE_WIDTH = 70  # letters
Examples = dict[str, Array]


def chosen(predictions: Predictions, score: Score, scorer: Scorer) -> Examples | None:
    """The samples' numbers and errors, and both sides' values. In 3D those are a slice."""
    side = scorer.side
    if not side.has_values:
        return None
    errors = np.array(score.relative_errors)
    numbers = np.argsort(errors)[[round(share * (len(errors) - 1)) for share in PLACES.values()]]
    if side.own_mesh:
        view, nodes = scorer.test.subset(numbers).on_mesh(), len(side.own_mesh.points)
        arrays = view.positions, view.y[:, 0], predictions.values[numbers, :nodes]
        cells, flat = meshes.flattened(side.own_mesh, *arrays)
        sides = dict(zip(["places", "truth", "prediction"], flat, strict=True))
        return sides | {"numbers": numbers, "errors": errors[numbers], "cells": cells}
    fields, values = (
        scorer.test.subset(numbers).on_grid(predictions.grid),
        predictions.values[numbers],
    )
    shown = max(0, len(side.times) - 1)  # the first channel, at its last time
    sides = {"truth": fields.y, "prediction": values if predictions.grid else fields.decode(values)}
    shape = len(numbers), -1, *fields.grid.shape
    sides = {name: each.reshape(shape)[:, shown] for name, each in sides.items()}
    if side.box.dim == 3:
        sides = {name: each[..., each.shape[-1] // 2] for name, each in sides.items()}
    return sides | {"numbers": numbers, "errors": errors[numbers], "x": fields.grid.axes[0]}


def path_of(folder: Path, result: Result) -> Path:
    key = fingerprint(result.model_dump(mode="json", include={"model", "setting", "score"}))
    return folder / "examples" / f"{key}.npz"


def save(folder: Path, result: Result, choose: Callable[[], Examples | None]) -> None:
    """Only a user's model has its examples kept, and only of its first repeat."""
    if result.origin != "baseline" and not result.repeat and (examples := choose()):
        path = path_of(folder, result)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, allow_pickle=False, **examples)


def title(metadata: Metadata, setting: Setting) -> str:
    """It says which part of a sample `chosen` keeps."""
    side = metadata.x if setting.sensors else metadata.y
    parts = [metadata.name, f"n = {setting.n:,}"]
    parts += [f"channel {side.channels[0]}"] if len(side.channels) > 1 else []
    if len(side.times) > 1:
        shown = f"the last frame (t = {side.times[-1]:g})"
        parts.append(f"{shown}; the errors are over all the predicted frames")
    return textwrap.fill(", ".join(parts), TITLE_WIDTH)


def draw(folder: Path, results: list[Result], title: str) -> Figure | None:
    """A block for each of the results whose examples were kept."""
    kept = [result for result in results if path_of(folder, result).exists()]
    if not kept:
        return None
    figure = Figure((7.5, 0.3 + 6 * len(kept)), layout="constrained")
    figure.suptitle("\n".join(map(figures.literal, title.splitlines())))
    for part, result in zip(figure.subfigures(len(kept), squeeze=False).flat, kept, strict=True):
        part.suptitle(figures.literal(result.model))
        with np.load(path_of(folder, result)) as examples:
            _block(part, dict(examples))
    return figure


def _block(part: Any, examples: Examples) -> None:
    grid = part.subplots(len(PLACES), 3, sharex=True)
    for row, (panels, place) in enumerate(zip(grid, PLACES, strict=True)):
        truth, prediction = examples["truth"][row], examples["prediction"][row]
        columns = {"Truth": truth, "Prediction": prediction, "Error": prediction - truth}
        number, error = examples["numbers"][row], examples["errors"][row]
        panels[0].set_ylabel(f"{place}: sample {number}\nrelative error {error:.1e}")
        for axes, (name, values) in zip(panels, columns.items(), strict=True):
            axes.set_title("" if row else name)
            if values.ndim == 1 and "cells" not in examples:
                axes.plot(examples["x"], values, color=figures.BLUE, linewidth=1.2)
                continue
            reach = np.abs(values).max()
            low, high = (-reach, reach) if name == "Error" else (truth.min(), truth.max())
            colours = "RdBu_r" if name == "Error" else "viridis"
            style = {"cmap": colours, "vmin": low, "vmax": high}
            if "cells" in examples:
                places = examples["places"][row, :2]
                image = meshes.draw_on_cells(axes, places, examples["cells"], values, **style)
            else:
                image = axes.imshow(values.T, origin="lower", extent=(0, 1, 0, 1), **style)
                axes.set(xticks=[0, 1], yticks=[0, 1])
            figures.colour_bar(part, axes, image)
