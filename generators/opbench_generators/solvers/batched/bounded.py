"""Problems with a lower bound, by nested iteration and truncated Newton multigrid."""

import itertools
import threading
from dataclasses import replace

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation, Linearised
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.active_set import Contact, iterate
from opbench_generators.solvers.batched.cell_tensor import coefficients
from opbench_generators.solvers.batched.graph import Graph, empty_graph
from opbench_generators.solvers.batched.grids import grids
from opbench_generators.solvers.batched.lanes import LANES
from opbench_generators.solvers.batched.linear import LinearSolver
from opbench_generators.solvers.batched.quasilinear import (
    contraction,
    squared_gradients,
    update_edges,
)
from opbench_generators.solvers.nested import NestedIteration

MAX_STEPS = 100
WALL_FORCE = 1e25
SINGLE_PRECISION_LIMIT = 2e-6  # float32 cannot be relied on to give smaller corrections


class Level:
    """The operator and work arrays on one mesh. Equations are divided by the nodes' weight."""

    def __init__(self, discretisation: Discretisation) -> None:
        self.discretisation, self.law = discretisation, discretisation.problem.law
        self.form = coefficients(discretisation.problem, discretisation.dim)
        self.damping, progress = contraction(self.law) if self.law else (1.0, 1.0)
        self.tolerance = discretisation.tolerance * progress
        # Where the contact is slight, a step may move the free boundary by no more than a cell.
        self.max_steps = int(MAX_STEPS / max(progress, 0.01)) + discretisation.line.cells
        self.dtype = np.float32 if self.tolerance >= SINGLE_PRECISION_LIMIT else np.float64
        self.grids = grids(discretisation.line.size, discretisation.dim)
        nodes = int(self.grids.starts[-1])
        self.truncated = empty_graph(nodes, discretisation.dim, self.dtype)
        self.walls = np.flatnonzero(~discretisation.is_free)
        r, z, next_r, next_z = lanes.empty(4, nodes, dtype=self.dtype)
        self.work = r, z, next_r, next_z
        self.bound, self.u = lanes.empty(2, discretisation.nodes, dtype=self.dtype)
        self._assemble(np.zeros((1, discretisation.nodes)))

    def _assemble(self, inputs: Array) -> None:
        discretisation = self.discretisation
        terms = (term.at(inputs, discretisation.source) for term in self.form.terms)
        *diffusions, leak, self.load = (lanes.pack(term, self.dtype) for term in terms)
        self.fixed_edge = lanes.empty(discretisation.nodes, discretisation.dim, dtype=self.dtype)
        for axis, diffusion in zip(range(discretisation.dim), itertools.cycle(diffusions)):
            ahead = np.roll(diffusion.reshape(*discretisation.shape, LANES), -1, axis)
            ends = diffusion + ahead.reshape(diffusion.shape)
            self.fixed_edge[:, axis] = ends * (discretisation.line.cells**2 / 2)
        # A wall is pressed onto a bound of zero, harder than its neighbours can pull it off.
        self.load[self.walls] = -WALL_FORCE
        edge = self.fixed_edge
        if self.law:
            edge = lanes.empty(discretisation.nodes, discretisation.dim, dtype=self.dtype)
            edge[:] = 0
        self.graph = Graph(edge, leak, inverse=leak[:0])

    def __call__(self, bounds: Array, guesses: Array) -> tuple[Array, Array]:
        return lanes.solve_all(self._solve, self.dtype, bounds, guesses)

    def _solve(self, bounds: Array, guesses: Array) -> tuple[Array, Array]:
        if any(term.input for term in self.form.terms):
            self._assemble(bounds)
        for rows, packed in ((bounds, self.bound), (guesses, self.u)):
            lanes.interleave(np.ascontiguousarray(rows), packed)
            packed[self.walls] = 0
        contact = Contact(
            self.grids, self.graph, self.load, self.bound, self.u, self.truncated, self.work
        )
        errors: Array = np.zeros(LANES, self.dtype)
        excess = errors + 1
        at_once = 1 if self.law else self.max_steps  # Python works out a law
        for step in range(0, self.max_steps, at_once):
            self._freeze_law(self.u, self.damping if step else 1.0)
            if iterate(contact, at_once, self.tolerance**2, errors, excess):
                break
        return self.u, excess <= 0

    def _freeze_law(self, u: Array, damping: float) -> None:
        if self.law:
            cells = self.discretisation.line.cells
            squares = np.empty((len(u), 2**self.discretisation.dim, LANES), self.dtype)
            squared_gradients(self.grids, u, cells, squares)
            scale = (
                np.resize([term.law for term in self.form.diffusion], self.discretisation.dim)
                * cells**2
            )
            update_edges(
                self.grids, self.law(squares), scale, self.fixed_edge, damping, self.graph.edge
            )


class BoundedSolver(threading.local):
    """Each thread that calls it builds its own levels, since they hold work arrays."""

    threaded = True

    def __init__(self, discretisation: Discretisation) -> None:
        self.discretisation = discretisation
        self.iteration = NestedIteration(discretisation, Level)
        self.linear: LinearSolver | None = None

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        return self.iteration(inputs)

    def linearise(self, inputs: Array, solutions: Array) -> Linearised:
        # It imports SciPy's solvers, which generating has no time for.
        from opbench_generators.solvers.batched.linearised_law import WithLaw

        # Only the preconditioner for a high contrast can hold nodes fixed.
        if self.linear is None:
            self.linear = LinearSolver(replace(self.discretisation, low_contrast=False))
        affine, law = self.linear.linearise(inputs, solutions), self.discretisation.problem.law
        return WithLaw(affine, self.discretisation, law, solutions) if law else affine
