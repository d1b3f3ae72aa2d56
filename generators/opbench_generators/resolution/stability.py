"""Whether Newton's method, from zero, found the solution of a nonlinear equation that is meant.

One that du/dt = -F(u) moves away from is seldom that, and shows that there are probably others.
"""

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
        rate = _least_rate(mesh, solver.linearise(a.reshape(1, -1), solution.reshape(1, -1)))
        if rate < 0:
            raise InputError(
                f"From u = 0, Newton's method finds an unstable solution (a disturbance grows at "
                f"the rate {-rate:.2g}), so the equation probably has others; set "
                "problem.first_guess to a formula near the one that you want, or to 0 to keep this."
            )


def _least_rate(mesh: Discretisation, equation: Linearised) -> float:
    """The least real part among the eigenvalues of dF/du that are nearest to zero."""
    rough = np.random.default_rng(0).normal(size=(1, 1, mesh.nodes)) * mesh.is_free
    # A form may be written with either sign.
    sign = np.sign(np.vdot(rough, equation.by_solution(rough)))

    def inverse(v: Array) -> Array:
        loads = mesh.centred(mesh.weights * v, transposed=True)
        return mesh.centred(equation.solve(loads[None, None])[0, 0])

    count = min(RATES, int(mesh.is_free.sum()) - 3)
    if count < 1:
        return 0.0
    operator = LinearOperator((mesh.nodes,) * 2, inverse, dtype=float)
    try:
        inverses = eigs(operator, count, v0=rough.ravel(), tol=1e-3, return_eigenvectors=False)
    except ArpackError:  # dF/du is singular, which shows nothing either way
        return 0.0
    return float((sign / inverses).real.min())
