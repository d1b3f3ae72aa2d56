"""The solution operator of a system."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolved
from opbench.spaces.links import IDENTITY
from opbench.values import Array
from opbench_generators import solvers
from opbench_generators.operators.base import Solution, SolutionOperator
from opbench_generators.operators.ladder import TIGHTER, Ladder
from opbench_generators.problems import Problem
from opbench_generators.resolution.system_defaults import with_defaults
from opbench_generators.solvers.base import LOOSE_TOLERANCE, SharedSolvers
from opbench_generators.systems.affine import affine_map
from opbench_generators.systems.domains import count_nodes, equation_of, most_cells
from opbench_generators.systems.layout import Ends
from opbench_generators.systems.stage import Solved, Stage

SOLVER_SHARE = 1 / 20  # of the tolerance
MAX_AFFINE_NUMBERS = 2**24
BYTES_PER_UNKNOWN, MOST_BYTES_IN_LANES = 12_000, 6 * 10**8  # of one thread's work arrays
BYTES_PER_UNKNOWN_ALONE = {1: 500, 2: 3000, 3: 30_000}  # of a sample that is solved by itself


class SystemLadder(Ladder):
    def __init__(
        self, resolved: Resolved, solver: str, tolerance: float, ends: Ends | None = None
    ) -> None:
        """`tolerance` is the solver's own."""
        self.resolved, self.solver, self.tolerance = resolved, solver, tolerance
        self.ends, self.equation = ends or Ends.as_stored(resolved), equation_of(resolved)
        self.goal, self.stage = resolved.tolerance, cache(self._stage)
        # The next level must be solved too.
        self.most_cells = most_cells(resolved, self.mesh(0).degree, len(self.equation.scalars)) // 2

    def _stage(self, number: int) -> Stage:
        tolerance = self.tolerance / (TIGHTER if number > 0 else 1)
        return Stage(
            self.resolved, self.equation, self.mesh(number), tolerance, self.solver, self.ends
        )

    def solve_on(self, number: int, x: Array, samples: Array) -> Solved:
        return self.stage(number).solve(x, samples)

    def norms(self, y: Array) -> Array:
        return self.ends.norms(y)

    def is_seen(self, number: int, x: Array, samples: Array) -> Array:
        stage = self.stage(number)
        pairs = zip(self.ends.inputs, stage.series(x, samples), strict=True)
        return np.asarray(np.all([stage.elements.sees(*pair) for pair in pairs], 0))

    def is_calm(self, solved: Solved) -> Array:
        """Whether each sample is no nearer to a resonance than the probes were."""
        return np.asarray(solved.sensitivity <= (self.resolved.sensitivity or np.inf))


def drawn_precision(resolved: Resolved) -> type:
    """In which drawn inputs are decoded, and their outputs encoded."""
    return np.float32 if resolved.tolerance >= LOOSE_TOLERANCE else float


class SystemOperator(SolutionOperator):
    def __init__(
        self, resolved: Resolved, solver: str | None = None, shared: SharedSolvers | None = None
    ) -> None:
        super().__init__(resolved)
        solver = solver or solvers.FASTEST
        self.ladder = SystemLadder(resolved, solver, SOLVER_SHARE * resolved.tolerance)
        self.stage, self.threaded = self.ladder.stage(0), solver == solvers.FASTEST
        has_links = any(field.link != IDENTITY for field in resolved.drawn.fields)
        is_small = resolved.drawn.size * resolved.y.size <= MAX_AFFINE_NUMBERS
        self.is_affine = (
            self.threaded and is_small and not has_links and self.ladder.equation.is_affine
        )
        self.batch = self.stage.batch * (4 if self.is_affine else 1)

    @cached_property
    def _affine(self) -> Callable[[Array], Array]:
        return affine_map(
            self.stage, self.resolved, self.stage.tolerance, drawn_precision(self.resolved)
        )

    def __call__(self, x: Array) -> Solution:
        return self.of_samples(x, np.arange(len(x)))

    def of_samples(self, x: Array, samples: Array) -> Solution:
        drawn: Array = x.astype(drawn_precision(self.resolved))
        if self.is_affine:
            return Solution(self._affine(drawn))
        solved = self.stage.solve(drawn, samples, keep=False)
        y, is_calm = solved.y, self.ladder.is_calm(solved)
        if not is_calm.all():
            # A resonance magnifies the input's rounding too.
            again = self.stage.solve(x[~is_calm].astype(float), samples[~is_calm])
            for part in self.ladder.checked(again, samples[~is_calm], is_calm[~is_calm]):
                y[np.isin(samples, part.samples)] = part.solved.y
        return Solution(y)

    @classmethod
    def choose_solver(
        cls, problem: Problem, dim: int, asked: str | None, progress: Progress
    ) -> str:
        """Both run any system."""
        solvers.require_installed(asked or solvers.FASTEST)
        return asked or solvers.FASTEST

    @classmethod
    def checking_solver(cls) -> str | None:
        return solvers.checking_solver()

    @classmethod
    def signature(cls, recipe: Recipe) -> str:
        return equation_of(with_defaults(recipe)).signature

    @classmethod
    def memory_per_thread(cls, resolved: Resolved, shared: SharedSolvers | None) -> int:
        assert resolved.mesh
        unknowns = count_nodes(resolved, resolved.mesh) * resolved.y.functions
        in_lanes = min(MOST_BYTES_IN_LANES, BYTES_PER_UNKNOWN * unknowns)
        return int(max(in_lanes, BYTES_PER_UNKNOWN_ALONE[resolved.dim] * unknowns))
