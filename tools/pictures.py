"""Draw the gallery, the README's strip and the concepts' diagram: `python tools/pictures.py`."""

import itertools

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import opbench
from opbench.display import figures, meshes
from opbench.recipes import built_in
from pages import DOCS

BREADTH = [
    "darcy-lognormal",
    "obstacle",
    "helmholtz",
    "elasticity",
    "navier-stokes-fno",
    "allen-cahn",
]
COLUMNS, TILE, SIDE = 6, 1.75, 192
COLOURS = "RdBu_r"
STEPS = {
    "Recipe": "equation, measure\nand tolerance",
    "Input": "random\ncoefficients",
    "Label": "solved, with a\nstated error",
    "Store": "coefficients, in\nthree splits",
    "Observation": "on any grid,\nwith any noise",
    "Score": "of a model, on the\nclean test set",
}
ARROWS = ["resolve\nand draw", "solve", "encode", "load", "train and\npredict"]


def draw_solution(axes, name):
    data = opbench.load(name, n=256 if name == "regression" else 1)
    y = data.metadata.y
    if y.own_mesh:
        view = data.on_mesh()
        meshes.draw_on_cells(axes, view.positions[0], y.own_mesh.cells, view.y[0, -1], cmap=COLOURS)
    elif not y.has_values and data.y_space.dim == 2:
        axes.imshow(data.y.reshape(data.y_space.shape), cmap=COLOURS)
    elif not y.has_values:
        axes.scatter(*data.x.T, c=data.y[:, 0], s=22, cmap=COLOURS)
    else:
        values = data.on_grid(None if y.own_grid else SIDE // y.box.dim).y[0, 0]
        if y.box.dim == 1 and len(y.times) < 2:
            axes.plot(values.ravel(), color=figures.BLUE)
        else:
            plane = values.T if y.box.dim == 1 else values[-1] if y.times else values
            plane = plane[..., plane.shape[-1] // 2] if plane.ndim == 3 else plane
            axes.imshow(
                plane.T, origin="lower", cmap=COLOURS, aspect="auto", interpolation="bicubic"
            )
    axes.set(title=name, xticks=[], yticks=[], box_aspect=1, frame_on=False)


def tiles(names, file):
    rows = -(-len(names) // COLUMNS)
    figure = Figure((COLUMNS * TILE, rows * (TILE + 0.25)), layout="constrained")
    for number, name in enumerate(names, start=1):
        draw_solution(figure.add_subplot(rows, COLUMNS, number), name)
    figures.save(figure, DOCS / "images" / file)


def concepts():
    figure = Figure((10.5, 2.1))
    panels = [figure.add_axes((0.01 + k * 0.172, 0.24, 0.12, 0.6)) for k in range(len(STEPS))]
    recipe, drawn, label, store, observation, score = panels
    data = opbench.load("darcy", n=1000, noise_level=0.2)
    fields = data.subset([0]).on_grid(96)
    recipe.text(
        0,
        0.5,
        'tolerance = 1e-6\n\n[problem]\nkind = "darcy"\n\n[measure]\nsmoothness = 4',
        family="monospace",
        va="center",
        fontsize=8,
    )
    drawn.imshow(fields.x[0, 0].T, origin="lower")
    label.imshow(fields.y_clean[0, 0].T, origin="lower", cmap=COLOURS)
    store.imshow(np.log(abs(data.y_clean[:24, :24]) + 1e-9), cmap="Greys", vmin=-9)
    observation.imshow(data.subset([0]).on_grid(24).y[0, 0].T, origin="lower", cmap=COLOURS)
    test, sizes = opbench.load("darcy", "test"), [30, 100, 300, 1000]
    for model, colour in (("mean", figures.ORANGE), ("ridge", figures.BLUE)):
        fits = (opbench.baselines.get(model)(data.subset(slice(n))) for n in sizes)
        errors = [opbench.score(fit(test), test).relative_l2 for fit in fits]
        score.loglog(sizes, errors, "o-", color=colour, markersize=3)
    score.minorticks_off()
    for axes, (title, caption) in zip(panels, STEPS.items(), strict=True):
        axes.set(xticks=[], yticks=[], xlabel=caption, frame_on=axes is score)
        axes.set_title(title, weight="bold")
    for (before, after), verb in zip(itertools.pairwise(panels), ARROWS, strict=True):
        ends = {"xycoords": after.transAxes, "textcoords": before.transAxes}
        before.annotate("", (-0.03, 0.5), (1.03, 0.5), arrowprops={"arrowstyle": "-|>"}, **ends)
        before.text(1.215, 0.55, verb, transform=before.transAxes, ha="center", fontsize=7.5)
    figures.save(figure, DOCS / "images/concepts.png")


if __name__ == "__main__":
    with matplotlib.rc_context(figures.STYLE | {"savefig.dpi": 130}):
        tiles(built_in(), "gallery.jpg")
        tiles(BREADTH, "breadth.jpg")
        concepts()
