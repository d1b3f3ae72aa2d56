"""Whether Newton's method, from zero, found the solution of a nonlinear equation that is meant.

One that du/dt = -F(u) moves away from is seldom that, and shows that there are probably others.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from opbench.errors import InputError
from opbench.recipes import Mesh, Resolved
from opbench.spaces.transform import along_axes
from opbench.values import Array
from opbench_generators import solvers
from opbench_generators.operators.base import values_on
from opbench_generators.operators.finite_element import discretise
from opbench_generators.operators.samples import PROBE
from opbench_generators.problems import Problem, make_problem
from opbench_generators.solvers.base import Discretisation, Linearised
from opbench_generators.solvers.forms import is_linear

SAMPLES, RATES = 4, 8  # the slowest rates of decay, of the first probes
MOST_NODES = 5000  # a larger mesh is too slow to factorise, and gives way to one of Q2


def require_stable(resolved: Resolved, solutions: Array) -> None:
    """`solutions` are the probes'. A first guess is taken as the choice of a branch."""
    problem: Problem = make_problem(resolved.problem, resolved.dim)
    if problem.first_guess is not None or problem.is_bounded or is_linear(problem, resolved.dim):
        return
    given, dim = resolved.line, resolved.dim
    if given.size**dim > MOST_NODES:
        resolved = resolved.but(
            mesh=Mesh(degree=2, cells=min(1024, int(MOST_NODES ** (1 / dim)) // 2))
        )
    mesh, x = discretise(resolved), resolved.draw(0, PROBE, np.arange(SAMPLES))
    inputs = values_on(resolved.input.field, [mesh.line.nodes] * dim)(x)
    u = along_axes([given.basis(mesh.line.nodes)] * dim, solutions[:SAMPLES])
    solver = solvers.make_solver(solvers.MOST_GENERAL, mesh)
    for a, solution in zip(inputs, u, strict=True):
        _require_decay(mesh, solver.linearise(a.reshape(1, -1), solution.reshape(1, -1)))


def _require_decay(mesh: Discretisation, equation: Linearised) -> None:
    def inverse(v: Array) -> Array:
        loads = mesh.centred(mesh.weights * v, transposed=True)
        return mesh.centred(equation.solve(loads[None, None])[0, 0])

    require_decay(lambda v: equation.by_solution(v[None, None]), inverse, mesh.is_free)


def require_decay(
    product: Callable[[Array], Array], inverse: Callable[[Array], Array], is_free: Array
) -> None:
    """Test the eigenvalues of dF/du that are nearest to zero. `inverse` includes the mass."""
    rough = np.random.default_rng(0).normal(size=len(is_free)) * is_free
    sign = np.sign(np.vdot(rough, product(rough)))  # a form may be written with either
    count = min(RATES, int(is_free.sum()) - 3)
    if count < 1:
        return
    operator = LinearOperator((len(is_free),) * 2, inverse, dtype=float)
    try:
        inverses = eigs(operator, count, v0=rough, tol=1e-3, return_eigenvectors=False)
    except ArpackError:  # dF/du is singular, which shows nothing either way
        return
    if (rate := (sign / inverses).real.min()) < 0:
        raise InputError(
            f"From u = 0, Newton's method finds an unstable solution (a disturbance grows at the "
            f"rate {-rate:.2g}), so the equation probably has others; set problem.first_guess to "
            "a formula near the one that you want, or to 0 to keep this."
        )
