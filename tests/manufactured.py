"""Problems with known solutions. UFL derives their sources."""

import basix.ufl
import numpy as np
import ufl
from ufl.algorithms import expand_derivatives
from ufl.utils.stacks import StackDict

from opbench.spaces.elements import Line
from opbench_generators.problems import make_problem
from opbench_generators.solvers import make_solver
from opbench_generators.solvers.base import CELLS, Discretisation


def position(dim):
    return ufl.SpatialCoordinate(ufl.Mesh(basix.ufl.element("P", CELLS[dim], 1, shape=(dim,))))


def at_nodes(expression, mesh):
    expression = expand_derivatives(ufl.as_ufl(expression))
    points = np.reshape(np.broadcast_arrays(*mesh.coordinates), (mesh.dim, -1)).T.tolist()
    return np.array([expression.evaluate(point, {}, (), StackDict()) for point in points])


def discretise(table, dim, cells, degree=1, tolerance=1e-10):
    problem = make_problem(table, dim)
    return Discretisation(problem, Line(cells, degree, problem.periodic), dim, tolerance)


def solve(solver, mesh, nodal_input, source=None):
    if source is not None:
        mesh.source[:] = source - mesh.problem.mean_zero * (mesh.weights @ source)
    solutions, converged = make_solver(solver, mesh)(np.reshape(nodal_input, (-1, *mesh.shape)))
    assert converged.all()
    return solutions.reshape(len(solutions), -1)
