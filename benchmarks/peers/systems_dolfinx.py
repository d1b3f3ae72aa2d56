"""Peer: the best dolfinx and PETSc loop that we could write for each system's recipe.

It has opbench's mesh, elements and quadrature, and so its label error. It assembles natively, drops
the zeros that quadrature at the nodes leaves, and keeps whatever the samples share. Each way to
solve is tried, and the fastest counts:

frozen:   a Krylov method, with one factor of the mean matrix, scaled by each sample's diagonal
cholesky: PETSc's factorisation of each sample's matrix, with one symbolic phase
mumps:    the same by MUMPS, which for Poisson's one matrix takes many loads at once

Only assembling, solving and evaluating a flux or a stress are timed. Drawing, decoding, encoding
and writing are left out, in the peer's favour. Usage: systems_dolfinx.py RECIPE [SAMPLES]
"""

import json
import sys
import time

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from petsc4py import PETSc
from scipy import sparse
from scipy.spatial import KDTree
from ufl import grad, inner

import opbench
from opbench.base import formulas
from opbench_generators.systems.domains import make_elements

FAST = {"cffi_extra_compile_args": ["-O3", "-march=native", "-ffast-math"]}


class Solver:
    """For symmetric matrices with one pattern."""

    def __init__(self, mean, way, tolerance, is_definite=True):
        self.way, self.root = way, np.sqrt(np.abs(mean.diagonal()))
        self.is_scaled = way == "frozen" and is_definite
        self.values = mean.data.copy()
        self.matrix, frozen = (
            PETSc.Mat().createAIJWithArrays(mean.shape, (mean.indptr, mean.indices, values))
            for values in (self.values, mean.data)
        )
        self.ksp = ksp = PETSc.KSP().create(MPI.COMM_SELF)
        ksp.setOperators(self.matrix, frozen if way == "frozen" else self.matrix)
        ksp.setType("preonly" if way != "frozen" else "cg" if is_definite else "gmres")
        ksp.setTolerances(rtol=tolerance)
        ksp.getPC().setType("cholesky")
        if way == "mumps":
            ksp.getPC().setFactorSolverType("mumps")
        else:
            ksp.getPC().setFactorOrdering("qmd")
        self.x, self.b = self.matrix.createVecs()
        self.scale = self.x.duplicate()

    def __call__(self, values, load):
        self.values[:] = values
        self.matrix.assemble()
        self.scale.set(1)
        if self.is_scaled:
            self.scale.array = self.root / np.sqrt(self.matrix.getDiagonal().array)
            self.matrix.diagonalScale(self.scale, self.scale)
        self.b.array = load * self.scale.array
        self.ksp.solve(self.b, self.x)
        assert self.ksp.getConvergedReason() > 0
        return self.x.array * self.scale.array


class Assembler:
    """A form's entries between the free unknowns, without those that are always zero."""

    def __init__(self, form, is_free):
        self.form = fem.form(form, jit_options=FAST)
        self.matrix = fem.assemble_matrix(self.form)
        self.whole = self.matrix.to_scipy()  # it shares the entries
        is_kept = np.abs(self.whole.data) > 1e-13 * np.abs(self.whole.data).max()
        numbers = self.whole.copy()
        numbers.data = is_kept * (np.arange(is_kept.size) + 1.0).reshape(is_kept.shape)
        self.mean = sparse.csr_array(numbers)[is_free][:, is_free].sorted_indices()
        self.mean.eliminate_zeros()
        self.chosen = self.mean.data.astype(int) - 1
        self.mean.data = self.matrix.data[self.chosen]

    def __call__(self):
        self.matrix.data[:] = 0
        fem.assemble_matrix(self.matrix, self.form)
        return self.matrix.data[self.chosen]


class Case:
    """A recipe's mesh, and the inputs of some samples at its nodes."""

    def __init__(self, name, count):
        self.data = opbench.load(name, "val", count, dtype="float64")
        self.resolved = resolved = self.data.metadata.origin.resolved
        degree, cells = resolved.mesh.degree, resolved.mesh.cells
        if resolved.y.own_mesh:
            elements = make_elements(resolved, resolved.mesh, {degree})
            element, numbers, _ = elements.for_basix(degree)
            if name != "elasticity":  # its cells are straight
                element, numbers = basix.ufl.element("Lagrange", "triangle", 1), numbers[:, :3]
            geometry = ufl.Mesh(basix.ufl.blocked_element(element, shape=(2,)))
            points = elements.nodes[: numbers.max() + 1]
            self.domain = mesh.create_mesh(MPI.COMM_SELF, numbers, geometry, points)
            rule = {"quadrature_degree": 2 * degree - 1}
        else:
            shape = mesh.CellType.quadrilateral
            self.domain = mesh.create_unit_square(MPI.COMM_SELF, cells, cells, shape)
            rule = {"quadrature_rule": "GLL", "quadrature_degree": 2 * degree - 1}
        self.dx, self.ds = (each(self.domain, metadata=rule) for each in (ufl.dx, ufl.ds))
        self.V = fem.functionspace(self.domain, ("Lagrange", degree))
        self.u, self.v = ufl.TrialFunction(self.V), ufl.TestFunction(self.V)
        self.nodes = self.V.tabulate_dof_coordinates()[:, :2].round(13).clip(0, 1)
        self.weights = self.vector(self.v * self.dx)
        self.tolerance = resolved.tolerance / 4

    def vector(self, form):
        return fem.assemble_vector(fem.form(form)).array

    def inputs(self):
        points, side = self.nodes, self.resolved.drawn
        return [
            field.physical(list(points.T))(field.space.evaluate(rows, points))
            for field, rows in zip(side.fields, side.split(self.data.x), strict=True)
        ]

    def source(self):
        return formulas.evaluate(self.resolved.formulas["f"], list(self.nodes.T))

    def diffusion(self, is_free):
        """The coefficient, and its assembler."""
        a = fem.Function(self.V)
        a.x.array[:] = 1 + np.random.default_rng(0).random(len(self.nodes))  # no chance zeros
        stiffness = Assembler(a * inner(grad(self.u), grad(self.v)) * self.dx, is_free)
        a.x.array[:] = 1
        stiffness.mean.data = stiffness()
        return a, stiffness

    def walls(self):
        self.domain.topology.create_connectivity(1, 2)
        facets = mesh.exterior_facet_indices(self.domain.topology)
        return np.isin(np.arange(len(self.nodes)), fem.locate_dofs_topological(self.V, 1, facets))

    def difference(self, solutions):
        """The largest relative distance of the first channels from opbench's labels."""
        if self.resolved.y.own_mesh:
            view = self.data.on_mesh()
            solutions = solutions[..., KDTree(self.nodes).query(view.coordinates.T)[1]]
            weights = view.weights
        else:
            view, weights = self.data.at_points(self.nodes), self.weights
        ours = view.y[:, : solutions.shape[1]]
        errors, norms = ((each**2 @ weights).sum(1) for each in (solutions - ours, ours))
        return float(np.sqrt(errors / norms).max())


def poisson(case, way):
    is_free, (sources,) = ~case.walls(), case.inputs()
    _, stiffness = case.diffusion(is_free)
    solver = Solver(stiffness.mean, "cholesky" if way == "frozen" else way, 0)

    def solve():
        loads = (sources * case.weights)[:, is_free].T
        dense = PETSc.Mat().createDense(loads.shape, array=np.asfortranarray(loads))
        result, u = dense.duplicate(), np.zeros(sources.shape)
        solver.ksp.matSolve(dense, result)
        u[:, is_free] = result.getDenseArray().T
        return u[:, None]

    return solve


def darcy_lshape(case, way):
    is_free, (permeabilities,) = ~case.walls(), case.inputs()
    a, stiffness = case.diffusion(is_free)
    solver, load = Solver(stiffness.mean, way, case.tolerance), case.weights[is_free]

    def solve():
        solutions = np.zeros(permeabilities.shape)
        for u, a.x.array[:] in zip(solutions, permeabilities, strict=True):
            u[is_free] = solver(stiffness(), load)
        return solutions[:, None]

    return solve


def darcy_channel(case, way):
    x = case.nodes[:, 0]
    is_free, inputs = (x > 0) & (x < 1), case.inputs()
    (a, stiffness), u = case.diffusion(is_free), fem.Function(case.V)
    # The flux has a hundred times the error of u.
    solver = Solver(stiffness.mean, way, case.tolerance / 10)
    flux = fem.Expression(-a * grad(u), case.V.element.interpolation_points, jit_options=FAST)
    cells = np.arange(case.domain.topology.index_map(2).size_local, dtype=np.int32)

    def solve():
        solutions = np.zeros(inputs[0].shape)
        for solution, a.x.array[:], f in zip(solutions, *inputs, strict=True):
            values, solution[:] = stiffness(), 1 - x
            solution[is_free] += solver(
                values, (f * case.weights - stiffness.whole @ solution)[is_free]
            )
            u.x.array[:] = solution
            flux.eval(case.domain, cells)
        return solutions[:, None]

    return solve


def reaction_diffusion(case, way):
    """With quadrature at the nodes the cube is diagonal, so one assembly serves every step."""
    y, weights = case.nodes[:, 1], case.weights
    is_free, (diffusivities,), load = (y > 0) & (y < 1), case.inputs(), case.source() * weights
    a, stiffness = case.diffusion(is_free)
    mean = stiffness.mean
    diagonal = np.flatnonzero(
        mean.indices == np.repeat(np.arange(mean.shape[0]), np.diff(mean.indptr))
    )

    def newton(solver, u):
        values = stiffness()
        while True:
            jacobian = values.copy()
            jacobian[diagonal] += (3 * weights * u**2)[is_free]
            step = solver(jacobian, (stiffness.whole @ u + weights * u**3 - load)[is_free])
            u[is_free] -= step
            # The error that is left is the step's square, and what the inexact solve left of it.
            size = np.linalg.norm(step) / np.linalg.norm(u)
            if size * (size + (way == "frozen") * 1e-2) < case.tolerance:
                return u

    start = newton(Solver(mean, "cholesky", 0), y + 3 * np.sin(np.pi * y))
    usual = mean.copy()
    usual.data[diagonal] += (3 * weights * start**2)[is_free]
    solver = Solver(usual, way, 1e-2)
    return lambda: np.array([[newton(solver, start.copy())] for a.x.array[:] in diffusivities])


def helmholtz(case, way):
    """As a real system, since this PETSc is real. The samples differ in three diagonals."""
    k, count = case.resolved.problem["omega"] / case.inputs()[0], len(case.nodes)
    stiffness, rim = case.diffusion(np.ones(count, bool))[1].mean, case.vector(case.v * case.ds)
    rim[rim < 1e-12] = 0

    def matrix(mass, damping):
        inside, absorbed = stiffness - sparse.diags_array(mass), sparse.diags_array(damping)
        return sparse.block_array([[inside, absorbed], [absorbed, -inside]], format="csr")

    mean = matrix(np.median(k) ** 2 * case.weights, np.median(k) * rim)
    mean.eliminate_zeros()
    rows = np.repeat(np.arange(2 * count), np.diff(mean.indptr))
    own, other = (np.flatnonzero(np.abs(mean.indices - rows) == gap) for gap in (0, count))
    solver, values = Solver(mean, way, case.tolerance, is_definite=False), mean.data.copy()
    load, diagonal = np.append(case.source() * case.weights, np.zeros(count)), stiffness.diagonal()

    def one(wavenumbers):
        values[own] = np.outer([1, -1], diagonal - wavenumbers**2 * case.weights).ravel()
        values[other] = np.tile((wavenumbers * rim)[rim > 0], 2)
        return solver(values, load).reshape(2, -1)

    return lambda: np.array([one(each) for each in k])


def elasticity(case, way):
    domain, problem, field = case.domain, case.resolved.problem, case.resolved.input.field
    W = fem.functionspace(domain, ("Lagrange", case.resolved.mesh.degree, (2,)))
    u, v, solution, nu = (
        ufl.TrialFunction(W),
        ufl.TestFunction(W),
        fem.Function(W),
        problem["poisson"],
    )

    def stress(w):
        strain = ufl.sym(grad(w))
        return ((1 - nu) * strain + nu * ufl.tr(strain) * ufl.Identity(2)) / (1 - nu**2)

    points, nodes = domain.geometry.x[:, :2].copy(), W.tabulate_dof_coordinates()[:, :2]
    shapes = field.shown(list(points.T))(field.space.evaluate(case.data.x, points))
    is_free, on_top = np.repeat(nodes[:, 1] > 1e-9, 2), ufl.SpatialCoordinate(domain)[1] > 1 - 1e-9
    load = case.vector(ufl.conditional(on_top, 1, 0) * v[1] * case.ds)[is_free]
    domain.geometry.x[:, :2] = shapes[0].T  # so that no entry is zero by symmetry
    stiffness = Assembler(inner(stress(u), grad(v)) * case.dx, is_free)
    domain.geometry.x[:, :2] = points
    stiffness.mean.data = stiffness()
    # The stress has ten times the error of the displacement.
    solver, s = Solver(stiffness.mean, way, case.tolerance / 10), stress(solution)
    solver.is_scaled = False
    von_mises = ufl.sqrt(1.5 * inner(s, s) - 0.5 * ufl.tr(s) ** 2)
    hats = ufl.TestFunction(fem.functionspace(domain, ("Lagrange", 1)))
    moments = fem.form(von_mises * hats * case.dx, jit_options=FAST)
    case.nodes = nodes

    def solve():
        solutions = np.zeros((len(shapes), len(is_free)))
        for displacement, domain.geometry.x[:, :2] in zip(solutions, shapes.mT, strict=True):
            displacement[is_free] = solver(stiffness(), load)
            solution.x.array[:] = displacement
            fem.assemble_vector(moments)
        domain.geometry.x[:, :2] = points
        return solutions.reshape(len(shapes), -1, 2).mT

    return solve


LOOPS = {
    loop.__name__.replace("_", "-"): loop
    for loop in (poisson, darcy_channel, reaction_diffusion, helmholtz, darcy_lshape, elasticity)
}


def measure(name, count, ways=("frozen", "cholesky", "mumps")):
    case, times, differences = Case(name, count), {}, []
    for way in ways:
        solve = LOOPS[name](case, way)
        differences.append(case.difference(solve()))
        began = time.process_time()
        solve()
        times[way] = 1e3 * (time.process_time() - began) / count
    best = min(times, key=times.get)
    return {"ms": times[best], "way": best, "times": times, "difference": max(differences)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 32)))
