"""The solution operator of an equation on a mesh: decode, solve and encode."""

import numpy as np

from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolved
from opbench.spaces.links import IDENTITY, hoelder_exponent
from opbench.values import Array
from opbench_generators import solvers
from opbench_generators.operators.base import (
    BYTES_PER_NUMBER,
    Solution,
    SolutionOperator,
    UnsolvedError,
    batch_length,
    values_on,
)
from opbench_generators.problems import Problem, make_problem, problem_of
from opbench_generators.resolution.features import seeing_side
from opbench_generators.solvers.base import Discretisation, SharedSolvers
from opbench_generators.solvers.forms import abstract_forms

# The share of the label tolerance that is left to the solver. A bounded solver is held closer,
# since its error also decides which nodes are in contact.
LINEAR_SHARE = 1 / 4
BOUNDED_SHARE = 1 / 100
TIGHTEST_FOR_HOELDER = 1e-6
SLOW_SIDE = 16  # an offset varies slowly if this many nodes a side see it to a hundredth
LEADER_BYTES_PER_NODE = 600  # with a shared mesh, what one rank holds of the whole


def discretise(resolved: Resolved) -> Discretisation:
    problem: Problem = make_problem(resolved.problem, resolved.dim)
    x, link, tolerance = resolved.input.field, resolved.output.link, resolved.tolerance
    # A Hoelder map raises an error in the solution to its power.
    tolerance = max(min(tolerance, TIGHTEST_FOR_HOELDER), tolerance ** (1 / hoelder_exponent(link)))
    tolerance *= BOUNDED_SHARE if problem.is_bounded else LINEAR_SHARE
    low_contrast = x.link == IDENTITY and bool(seeing_side(x.offset, resolved.dim, SLOW_SIDE, 0.01))
    line, sobolev = resolved.line, resolved.output.field.space.span.derivatives
    return Discretisation(problem, line, resolved.dim, tolerance, low_contrast, link, sobolev)


class FiniteElementOperator(SolutionOperator):
    can_split_samples = True

    def __init__(
        self,
        resolved: Resolved,
        solver: str | None = None,
        shared: SharedSolvers | None = None,
        discretisation: Discretisation | None = None,
    ) -> None:
        super().__init__(resolved)
        self.discretisation = discretisation = discretisation or discretise(resolved)
        if shared:
            self.solver_name, self.solver = solvers.MOST_GENERAL, shared(discretisation)
        else:
            self.solver_name, _ = solvers.choose(discretisation.problem, resolved.dim, solver)
            self.solver = solvers.make_solver(self.solver_name, discretisation)
        self.threaded = self.solver.threaded
        self.batch = batch_length(discretisation.nodes) if self.threaded else 4
        axes = [resolved.line.nodes] * resolved.dim
        self.at_nodes = values_on(resolved.input.field, axes, discretisation.dtype)

    def solve(self, x: Array) -> Array:
        """The nodal solutions for these input coefficients."""
        return self.solve_nodal(self.rounded(self.at_nodes(x)))

    def rounded(self, inputs: Array) -> Array:
        """Rounded upwards, a bound holds against the input however that is decoded again."""
        if not self.discretisation.problem.is_bounded:
            return inputs
        single = inputs.astype(np.float32)
        single += np.abs(single) * 2.0**-23 + 1e-12
        return single

    def solve_nodal(self, inputs: Array) -> Array:
        solutions, converged = self.solver(inputs)
        if not converged.all():
            usable = solvers.usable(self.discretisation.problem, self.resolved.dim)
            others = set(usable) - {self.solver_name}
            raise UnsolvedError(
                self.solver_name, int(converged.argmin()), min(others, default=None)
            )
        return solutions

    def __call__(self, x: Array) -> Solution:
        solutions, field = self.solve(x), self.resolved.output.field
        nodal = solutions.reshape(len(x), -1) if field.nodal else None
        return Solution(self.discretisation.encode(field.space, solutions), nodal)

    @classmethod
    def choose_solver(
        cls, problem: Problem, dim: int, asked: str | None, progress: Progress
    ) -> str:
        name, reason = solvers.choose(problem, dim, asked)
        if reason:
            progress.say(
                f"Solving with {name}: the {solvers.FASTEST} solver cannot run this form, since "
                f"{reason}."
            )
        return name

    @classmethod
    def checking_solver(cls) -> str | None:
        return solvers.checking_solver()

    @classmethod
    def signature(cls, recipe: Recipe) -> str:
        forms = abstract_forms(problem_of(recipe), recipe.dim)
        return str((forms.a - forms.L).signature())

    @classmethod
    def memory_per_thread(cls, resolved: Resolved, shared: SharedSolvers | None) -> int:
        each = LEADER_BYTES_PER_NODE if shared else BYTES_PER_NUMBER
        return int(each * resolved.line.size**resolved.dim)
