"""What a method of solving gives the operator that users call. Everything here is flat rows."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from opbench.base.progress import SILENT, Progress
from opbench.base.quotients import over
from opbench.recipes.resolved import Errors
from opbench.spaces import Nodal, Side
from opbench.spaces.grid import Grid
from opbench.spaces.simplices import Simplices
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.operators.ladder import Part, Solved
from opbench_generators.resolution.accuracy import RMS_SHARE
from opbench_generators.solvers.linear_maps import Linear, scaling


class Options(NamedTuple):
    # The grids of the inputs' and the outputs' values. A side without one is as in a store.
    x_grid: Grid | None = None
    y_grid: Grid | None = None
    mesh: Simplices | None = None  # in place of grids: both sides are the values at its nodes
    solver: str | None = None
    solver_tolerance: float | None = None
    refines: bool = True  # or else foreign inputs stay on the recipe's mesh, with an unknown error
    progress: Progress = SILENT  # where a long refinement is reported


class Residual(NamedTuple):
    samples: Array
    sizes: Array
    by_x: Callable[[], Array]  # the gradient of each size
    by_y: Callable[[], Array]


class Gradients(NamedTuple):
    """By the equation's residual, and by what else depends on the input, on u and on y."""

    by_F: Array
    by_a: Array | float
    by_u: Array | float
    by_y: Array | float = 0


class Squares(NamedTuple):
    """Each sample's squared size."""

    values: Array
    gradients: Callable[[], Gradients]  # of half of it


class Function(Protocol):
    batch: int
    goal: float  # what a solution's relative error is held to
    bytes_per_thread: int | None  # at most, if threads may share it

    def check(self, x: Array, samples: Array) -> None:
        """Refuse inputs that the problem has no meaning for."""

    def nodal(self, solved: Solved) -> Array:
        """The values that a store keeps beside the modes."""

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        """What a store should say of the solutions of such inputs."""

    def solve(self, x: Array, samples: Array, measure: bool = False) -> list[Part]:
        """With `measure`, every part has its errors."""

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]: ...


def _as_error(part: Part, y: Array, in_l2: Linear) -> Residual:
    truth = part.solved.y
    errors, exact = in_l2.apply(y - truth), in_l2.apply(truth)
    distances, norms = (np.linalg.norm(rows, axis=1)[:, None] for rows in (errors, exact))
    sizes, by_y = over(distances, norms), in_l2.transposed(over(errors, distances * norms))

    def by_x() -> Array:
        by_truth = -by_y - in_l2.transposed(over(sizes * exact, norms**2))
        return part.solved.vjp(by_truth[:, None])[:, 0]

    return Residual(part.samples, sizes[:, 0], by_x, lambda: by_y)


def as_errors(parts: list[Part], y: Array, samples: Array, in_l2: Linear) -> list[Residual]:
    """The relative errors of the samples' y, in the place of residuals, where they are solved."""
    return [_as_error(part, y[np.searchsorted(samples, part.samples)], in_l2) for part in parts]


def on_grid(side: Side, grid: Grid | None) -> Side:
    return side.on_nodes(Nodal.of(side.box, grid)) if grid else side


def orthonormal(side: Side) -> Linear:
    """To rows whose Euclidean norm is the side's own."""
    return scaling(side.to_orthonormal(np.ones((1, side.size))))


def goal_of(origin: Generated) -> float:
    """A pinned mesh may miss the tolerance on its own measure, and so may pinned modes."""
    labels = (errors.label / RMS_SHARE for errors in origin.errors.values())
    return max(origin.resolved.tolerance, *labels)


def trusts_probes(origin: Generated, options: Options) -> bool:
    """They measured only the stored modes, and a grid shows what lies beyond those too."""
    truncation = max(errors.truncation for errors in origin.errors.values())
    return not (options.y_grid and truncation > goal_of(origin))
