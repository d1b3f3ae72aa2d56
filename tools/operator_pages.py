"""The figures of the operator's pages: `python tools/operator_pages.py [PART...]`, in 7 minutes."""

import sys
import time

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import opbench
from opbench.display import figures
from pages import DOCS, PROJECT, fill

sys.path.append(str(PROJECT / "examples/operator"))
RECIPES = [
    "darcy",
    "darcy-dirichlet",
    "darcy-rough",
    "darcy-lognormal",
    "darcy-fno",
    "obstacle",
    "obstacle-nonlinear",
]


def factors():
    """Errors of known size are added to the labels: smooth ones, other samples', and noise."""
    rows, random = [], np.random.default_rng(0)
    for recipe in RECIPES:
        data, op = opbench.load(recipe, "val", 64), opbench.operator(recipe)
        space, ratios = data.y_space, []
        norms = np.linalg.norm(space.to_orthonormal(data.y), axis=1)[:, None]
        size = data.metadata.signal if recipe.startswith("obstacle") else norms
        noise = space.from_orthonormal(random.normal(size=data.y.shape))
        for direction in (data.y, -data.y, np.roll(data.y, 1, 0) - data.y, noise):
            unit = direction / np.linalg.norm(space.to_orthonormal(direction), axis=1)[:, None]
            for error in (0.1, 10 * op.tolerance):
                wrong = (data.y + error * size * unit).astype(np.float32)
                ratios.append(op.residual(data.x, wrong) / error)
        cells = (f"{ratio:.2g}" for ratio in np.quantile(ratios, [0, 0.5, 1]))
        rows.append((recipe, f"{op.residual(data.x, data.y).mean():.0e}", *cells))
    fill(
        "operator.md",
        "factors",
        ["recipe", "of a label", "least ratio", "median", "greatest"],
        rows,
    )


def _curves(axes, x, curves, **labels):
    for (label, errors), colour in zip(curves.items(), (figures.ORANGE, figures.BLUE), strict=True):
        axes.loglog(x, errors, "o-", color=colour, markersize=3.5, label=label)
    axes.set(**labels)
    axes.set_xticks(x, map(str, x))
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend()


def derivatives():
    from derivative_training import errors

    solves, names = [32, 64, 128, 256, 512, 1024], {0: "values alone", 7: "with 7 derivatives each"}
    found = {name: np.array([errors(n, k, 3000) for n in solves]) for k, name in names.items()}
    figure = Figure((8, 3.2), layout="constrained")
    for column, (axes, title) in enumerate(
        zip(figure.subplots(1, 2), ["Solutions", "Jacobians"], strict=True)
    ):
        curves = {name: each[:, column] for name, each in found.items()}
        _curves(axes, solves, curves, title=title, xlabel="solves", ylabel="relative error")
    figures.save(figure, DOCS / "images/derivative_training.png")
    columns = np.column_stack([each[:, k] for k in (0, 1) for each in found.values()])
    rows = [(str(n), *(f"{e:.1e}" for e in row)) for n, row in zip(solves, columns, strict=True)]
    header = [
        "solves",
        "solutions, from values",
        "with derivatives",
        "Jacobians, from values",
        "with derivatives",
    ]
    fill("tutorials/derivatives.md", "errors", header, rows)


def residual():
    from residual_training import error

    labels, found, seconds = [4, 16, 64, 256, 1024], {}, {}
    for name, is_used in (("labels alone", False), ("with the residual", True)):
        began = time.process_time()
        found[name] = [error(count, 2000, is_used) for count in labels]
        seconds[name] = (time.process_time() - began) / len(labels)
    figure = Figure((4.6, 3.2), layout="constrained")
    _curves(
        figure.subplots(), labels, found, xlabel="labelled inputs", ylabel="relative $L^2$ error"
    )
    figures.save(figure, DOCS / "images/residual_training.png")
    rows = [(name, *(f"{e:.1e}" for e in found[name]), f"{seconds[name]:.1f}") for name in found]
    fill(
        "tutorials/residual.md",
        "errors",
        ["labelled inputs", *map(str, labels), "seconds a fit"],
        rows,
    )


def posterior():
    from posterior import CHAINS, SHOWN, case, op, sample, scale, surrogate

    steps = 3000
    forwards = {"the solver": op, "the solver, with another seed": op}
    forwards |= {f"FrameNet, n = {n:,}": surrogate(n) for n in (30, 1000)}
    draws, rows = {}, []
    for seed, (name, forward) in enumerate(forwards.items()):
        began = time.process_time()
        draws[name] = own = sample(forward, steps, seed).reshape(-1, SHOWN)
        ms, exact = 1e3 * (time.process_time() - began) / steps / CHAINS, draws["the solver"]
        gap, widths = np.abs(own.mean(0) - exact.mean(0)) / exact.std(0), own.std(0) / exact.std(0)
        compared = (
            (f"{gap.max():.2f}", f"{widths.min():.2f} to {widths.max():.2f}") if seed else "--"
        )
        rows.append((name, *compared, f"{ms:.2f}"))
    header = [
        "through",
        "largest gap of a mean",
        "ratios of the deviations",
        "ms a step of a chain",
    ]
    fill("tutorials/posterior.md", "chains", header, rows)
    del draws["the solver, with another seed"]
    figure = Figure((8, 2.8), layout="constrained")
    for axes, mode in zip(figure.subplots(1, 3), (0, 3, 11), strict=True):
        for (name, own), colour in zip(
            draws.items(), (figures.BLUE, figures.RED, figures.GREEN), strict=True
        ):
            axes.hist(own[:, mode], 30, density=True, histtype="step", color=colour, label=name)
        axes.axvline(case.y[0, mode] / scale[mode], color="black", linewidth=0.8, label="the truth")
        axes.set(xlabel=f"input mode {mode}, over its scale", yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figures.save(figure, DOCS / "images/posterior.png")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (factors, derivatives, residual, posterior)}
    with matplotlib.rc_context(figures.STYLE):
        for name in sys.argv[1:] or parts:
            parts[name]()
