"""What a solver is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from opbench.base import formulas
from opbench.errors import InputError
from opbench.spaces import Space
from opbench.spaces.elements import Line
from opbench.spaces.links import IDENTITY, Link
from opbench.spaces.transform import Transform
from opbench.values import Array
from opbench_generators.problems import Problem

CELLS = {1: "interval", 2: "quadrilateral", 3: "hexahedron"}
LOOSE_TOLERANCE = 2e-5  # several times what float32 adds to a solve's error, at any contrast


def lobatto_rule(degree: int) -> dict[str, Any]:
    """UFL's description of the quadrature rule whose points are the element's nodes."""
    return {"quadrature_rule": "GLL", "quadrature_degree": 2 * degree - 1}


def refuse_unless(is_sound: Array, samples: Array, flaw: str) -> None:
    if not is_sound.all():
        raise InputError(f"Sample {samples[is_sound.argmin()]} {flaw}.")


@dataclass(frozen=True)
class Discretisation:
    """A problem on a mesh."""

    problem: Problem
    line: Line
    dim: int
    tolerance: float  # for the solver's own relative error
    low_contrast: bool = True  # the input is smooth, and of low contrast
    link: Link = IDENTITY  # the output is link(u)
    sobolev: float = 0  # of the output's norm

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """The precision that its inputs and its linear solves need."""
        # A bound must hold exactly, and a norm with more derivatives magnifies rounding. On a
        # line, the rounding of a transform depends on the other samples of the batch.
        is_delicate = self.problem.is_bounded or self.sobolev > 1 or self.dim == 1
        return np.float64 if is_delicate or self.tolerance < LOOSE_TOLERANCE else np.float32

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.line.size,) * self.dim

    @property
    def nodes(self) -> int:
        return int(self.line.size**self.dim)

    @property
    def coordinates(self) -> list[Array]:
        return list(np.meshgrid(*[self.line.nodes] * self.dim, indexing="ij", sparse=True))

    @cached_property
    def weights(self) -> Array:
        """The quadrature weight of every node, flat."""
        return reduce(np.multiply.outer, [self.line.weights] * self.dim).ravel()

    @cached_property
    def source(self) -> Array:
        """The source at every node, flat."""
        source = formulas.evaluate(self.problem.source, self.coordinates).ravel()
        # Quadrature leaves a trace of mean, for which there would be no solution.
        return source - (self.weights @ source if self.problem.mean_zero else 0)

    @cached_property
    def is_free(self) -> Array:
        """A flat mask of the nodes that are not on a wall."""
        return reduce(np.logical_and.outer, [self.line.is_free] * self.dim).ravel()

    def centred(self, functions: Array, transposed: bool = False) -> Array:
        """Flat rows with their mean removed, where the problem leaves that open."""
        if not self.problem.mean_zero:
            return functions
        if transposed:
            return np.asarray(functions - functions.sum(-1, keepdims=True) * self.weights)
        return np.asarray(functions - (functions @ self.weights)[..., None])

    def outputs(self, solutions: Array) -> Array:
        rows = solutions.reshape(len(solutions), -1)
        return self.link(self.centred(rows)).reshape(solutions.shape)

    def encode(self, space: Space, solutions: Array) -> Array:
        """In float64, though in two or three dimensions only as precise as the solutions."""
        encoder = _element_encoder(
            space.span, self.line, solutions.dtype if self.dim > 1 else float
        )
        if self.problem.mean_zero and not space.own_grid and self.link == IDENTITY:
            # Cheaper than at the nodes: the first mode of a periodic basis is the constant.
            coefficients = encoder.encode(solutions)
            coefficients[:, 0] = 0
        else:
            coefficients = encoder.encode(self.outputs(solutions))
        return space.from_span(coefficients.astype(float, copy=False))


@lru_cache(maxsize=8)
def _element_encoder(space: Space, line: Line, dtype: DTypeLike) -> Transform:
    return space.on_box().element_encoder(line).in_precision(dtype)


class Linearised(Protocol):
    """The discrete equation F(u; a) = 0, around some inputs a and functions u that vanish on walls.

    Directions have shape (samples, directions, nodes). What F gives at a wall means nothing.
    """

    def residual(self) -> Array:
        """F, with shape (samples, nodes)."""

    def by_input(self, directions: Array, transposed: bool = False) -> Array:
        """dF/da times the directions."""

    def by_solution(self, directions: Array, transposed: bool = False) -> Array:
        """dF/du times the directions."""

    def solve(self, loads: Array, held: Array | None = None, transposed: bool = False) -> Array:
        """Invert dF/du off the walls and each sample's held nodes. A failure gives NaN."""


class Solver(Protocol):
    threaded: bool  # whether threads may call it at once

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        """From nodal inputs (samples, *shape): the nodal solutions, and which of them converged."""


class WholeSolver(Solver, Protocol):
    """One whose mesh is whole in this process."""

    def linearise(self, inputs: Array, solutions: Array) -> Linearised:
        """Both are flat rows."""


# Makes solvers whose mesh is split over a group of ranks.
SharedSolvers = Callable[[Discretisation], Solver]
