"""Measuring each output's label and truncation error, against a finer mesh."""

import math
import re
from functools import partial
from typing import Any, cast

import numpy as np

from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Mesh, Resolved
from opbench.spaces import Field, Side
from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.operators.ladder import TIGHTER
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.operators.system import SOLVER_SHARE, drawn_precision
from opbench_generators.resolution.accuracy import Spread, spread
from opbench_generators.resolution.defaults import side_for_formulas
from opbench_generators.resolution.features import everywhere, revealing_cells
from opbench_generators.resolution.posedness import require_meant, require_regular
from opbench_generators.resolution.probe import ERROR_NODES, MAX_PROBES, MIN_PROBES, MIN_TAIL_SIDE
from opbench_generators.resolution.richardson import coarser_cells, finer_cells, hidden_factor
from opbench_generators.solvers.batched.lanes import groups
from opbench_generators.solvers.ends import OutputCoefficients
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.pointwise import Pointwise
from opbench_generators.systems.simplex import spacing
from opbench_generators.systems.stage import Solved, Stage

RESONANT_PROBES = 256  # at least, where the mesh is solved in lanes
RARE = 30  # times the usual sensitivity


def _on_unit_cube(formula: str, mesh: Simplices) -> str:
    low, size = mesh.points.min(0).tolist(), np.ptp(mesh.points, axis=0).tolist()
    shifted = {
        name: f"({a!r} + {b!r} * {name})" for name, a, b in zip("xyz", low, size, strict=False)
    }
    return re.sub(r"\b[xyz]\b", lambda found: shifted[found[0]], formula)


def _in_mesh(mesh: Simplices, points: Array) -> Array:
    """For points of the unit cube, which stands for its bounding box."""
    return np.asarray(
        mesh.locate(mesh.points.min(0) + np.ptp(mesh.points, axis=0) * points.T)[0] >= 0
    )


def _reference_cells(resolved: Resolved, equation: Equation) -> int:
    """The finer mesh must see all of the inputs and the formulas, or both could miss a part."""
    assert resolved.mesh
    mesh, stored, dim = resolved.mesh, resolved.y.own_mesh, resolved.dim
    named = dict.fromkeys(equation.formulas_of_position, "A function in the equation")
    named |= {field.offset: f"The offset of {field.name}" for field in resolved.drawn.fields}
    spaces: list[Any] = [field.space for field in resolved.drawn.fields]
    side = 2 * max(space.side for space in spaces)
    if stored:
        named = {_on_unit_cube(text, stored): name for text, name in named.items()}
    inside = partial(_in_mesh, stored) if stored else everywhere
    side = max(side, side_for_formulas(named, dim, mesh, resolved.tolerance, inside))
    cells = max(
        finer_cells(mesh), math.ceil(side * (spacing(stored) if stored else 1) / mesh.degree)
    )
    return cells if stored else revealing_cells(list(named), dim, resolved.line, cells)


class SystemProbe:
    """The probe samples on a recipe's mesh, on a finer one, and on a coarser one for the order."""

    def __init__(self, resolved: Resolved, equation: Equation, progress: Progress) -> None:
        assert resolved.mesh
        self.resolved, self.mesh = resolved, resolved.mesh
        mesh, tolerance = resolved.mesh, SOLVER_SHARE * resolved.tolerance
        self.cells = (
            min(coarser_cells(mesh), mesh.cells),
            mesh.cells,
            _reference_cells(resolved, equation),
        )

        def stage(cells: int, tolerance: float) -> Stage:
            return Stage(
                resolved, equation, Mesh.model_construct(degree=mesh.degree, cells=cells), tolerance
            )

        own = stage(mesh.cells, tolerance)
        with naming(PROBE, np.arange(1)):
            require_regular(own, self._draw(np.arange(1)))
        finest = stage(self.cells[2], tolerance / TIGHTER)
        coarser = stage(self.cells[0], tolerance) if self.cells[0] < mesh.cells else None
        count = MIN_PROBES
        if finest.width > 1:
            least = RESONANT_PROBES if equation.can_resonate else MIN_PROBES
            count = int(np.clip(ERROR_NODES // finest.discrete.starts[-1], least, MAX_PROBES))
        self.stages = [each for each in (own, finest, coarser) if each]
        self.carriers: list[Array] = []
        self._sensitivities: list[float] = []
        with progress.bar("probes", len(self.stages) * count, delay=3) as bar:
            for each in self.stages:
                parts = []
                for group in groups(count, each.batch):
                    parts.append(self._solved(each, np.arange(count)[group]))
                    bar.update(len(parts[-1]))
                self.carriers.append(np.concatenate(parts))

    @property
    def sensitivity(self) -> float:
        """Beyond this a sample is checked by itself, so that the mesh need not suit it."""
        return min(max(self._sensitivities), RARE * float(np.median(self._sensitivities)))

    def _draw(self, samples: Array) -> Array:
        return self.resolved.draw(0, PROBE, samples)

    def _solved(self, stage: Stage, samples: Array) -> Array:
        x, is_own = self._draw(samples), stage is self.stages[0]
        with naming(PROBE, samples):
            solved = stage.solve(
                x.astype(drawn_precision(self.resolved) if is_own else float), samples
            )
        if is_own:
            self._sensitivities += solved.sensitivity.tolist()
        if stage is self.stages[1] and not samples[0]:
            self.first = solved
            require_meant(solved)
        return solved.carriers

    def _channels(self, which: int, field: Field) -> Array:
        return self.carriers[which][:, self.resolved.y.layers[field.name]]

    def labels(self, which: int, field: Field) -> Array:
        """In orthonormal coordinates, with shape (probes, functions, modes)."""
        encoder = self.stages[which].elements.encoder(OutputCoefficients(field), 1)
        return field.space.to_orthonormal(encoder.apply(self._channels(which, field)))

    def label_error(self, field: Field) -> tuple[Spread, float]:
        """The error of the stored numbers, and the order at which it is falling."""
        own, reference, *coarser = (self.labels(k, field) for k in range(len(self.stages)))
        norms, errors = _squares(reference), _squares(own.astype(self.resolved.dtype) - reference)
        if not norms.any():
            raise InputError(
                f"The output {field.name} is always zero, so there is nothing to learn; change the "
                "sources or the boundary values."
            )
        is_calm = np.less_equal(self._sensitivities, self.sensitivity)
        near = spread(errors[is_calm], norms[is_calm]).rms
        far = math.nan
        if coarser:
            far = spread(_squares(coarser[0] - reference)[is_calm], norms[is_calm]).rms
        factor, order = hidden_factor(far, near, self.cells, self.mesh.degree)
        most = np.where(is_calm, np.inf, self.resolved.tolerance**2 * norms)
        return spread(np.minimum(factor**2 * errors, most), norms), float(order)

    def truncation_error(self, field: Field) -> Spread:
        return truncation_error(self.first, field)


def truncation_error(solved: Solved, field: Field) -> Spread:
    """What lies beyond the stored modes, up to twice as far out, or between the nodes."""
    stage, space = solved.stage, cast(Any, field.space)
    elements, discrete = stage.elements, stage.discrete
    own = Side.of(*(end.field for end in stage.ends.outputs)).layers[field.name]
    if space.order is not None:
        wide = space.with_side(2 * max(space.side, MIN_TAIL_SIDE // space.dim))
        encoder = elements.encoder(OutputCoefficients(field.but(space=wide)), 1)
        y = encoder.apply(solved.carriers[:, own])
        return spread(_squares(y[..., space.modes :]), _squares(y))
    stored = elements.encoder(OutputCoefficients(field), 1).apply(solved.carriers[:, own])
    exact = Pointwise(discrete.equation.outputs[field.name].terms, discrete.points(None))
    evaluate = elements.at_points(space)
    squares, weights = [], elements.cells.weights
    for sample, rows in enumerate(stored):
        inputs = stage.state([each[sample : sample + 1] for each in solved.inputs], 1)
        truth = exact(discrete.state(inputs, solved.u[sample, :, None]))[..., 0]
        squares.append(
            [((evaluate(rows) - truth) ** 2 @ weights).sum(), (truth**2 @ weights).sum()]
        )
    return spread(*np.transpose(squares))


def _squares(arrays: Array) -> Array:
    return np.asarray(np.square(arrays, dtype=float).sum((1, 2)))
