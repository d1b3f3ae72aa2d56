"""A dolfinx space with its boundary condition, and the way to and from our arrays of nodes."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dolfinx_mpc
import numpy as np
import ufl
from dolfinx import fem, mesh
from filelock import FileLock
from mpi4py import MPI
from petsc4py import PETSc
from platformdirs import user_cache_path

from opbench.values import Array
from opbench_generators.problems.base import Expression, Fields
from opbench_generators.solvers.base import CELLS, Discretisation, lobatto_rule

# Reordered sums can be vectorised. Nothing is tied to this processor: nodes may share the cache.
COMPILER_FLAGS = ["-O3", "-g0", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]


class Domain:
    """On the torus, each node on a far side of the unit cube is a slave of its image on the near
    side. Otherwise the nodes on all sides are held at zero. Neither kind is an unknown.

    The mesh is split over `comm`, and every method is collective.
    """

    def __init__(self, discretisation: Discretisation, comm: Any = MPI.COMM_SELF) -> None:
        self.comm, self.nodes, self.problem = comm, discretisation.nodes, discretisation.problem
        line, dim = discretisation.line, discretisation.dim
        domain = _unit_cube(comm, line.cells, dim)
        self.V = fem.functionspace(domain, ("Lagrange", line.degree))
        self.constraint = dolfinx_mpc.MultiPointConstraint(self.V)
        if line.periodic:
            self.constraint.create_periodic_constraint_geometrical(
                self.V,
                lambda x: _is_far(x).any(0),
                lambda x: np.where(_is_far(x), 0, x),
                [],
                tol=1e-9,
            )
        self.constraint.finalize()

        points = self.V.tabulate_dof_coordinates()[:, :dim].T
        index = np.searchsorted(line.nodes, points - 1e-9) % line.size
        self.node_of = np.ravel_multi_index(tuple(index), discretisation.shape)
        self.owned = self.V.dofmap.index_map.size_local
        bound = (_is_far(points) | (_is_far(1 - points) & (not line.periodic))).any(0)
        self.is_given = bound[: self.owned]
        walls = np.flatnonzero(bound).astype(np.int32)
        self.walls = [] if line.periodic else [fem.dirichletbc(0.0, walls, self.V)]
        # The constraint's space has further ghosts, for masters on other ranks.
        self._periodic = fem.Function(self.constraint.function_space)

        self.dx = ufl.dx(domain, metadata=lobatto_rule(line.degree))
        self.u, self.input, source = (fem.Function(self.V) for _ in range(3))
        self.put(discretisation.source, source)
        law = self.problem.law
        squared_gradient = ufl.inner(ufl.grad(self.u), ufl.grad(self.u))
        self.fields = Fields(self.input, source, law(squared_gradient) if law else None)

    def residual(self) -> Expression:
        """The problem's a - L, at u."""
        a, L = self.problem.forms(self.u, ufl.TestFunction(self.V), self.fields, self.dx)
        return a - L

    def put(self, nodal: Array, function: Any) -> None:
        function.x.array[:] = nodal.ravel()[self.node_of]

    def set_state(self, vector: Any) -> None:
        """Make u the periodic function whose masters have the vector's values."""
        periodic = self._periodic.x
        periodic.array[: self.owned] = np.where(self.is_given, 0, vector.array_r)
        periodic.scatter_forward()
        self.constraint.backsubstitution(self._periodic)
        periodic.scatter_forward()
        self.u.x.array[:] = periodic.array[: len(self.node_of)]

    def nodal(self, vector: Any) -> Array:
        """A vector's masters as opbench's flat array of nodes, whole on every rank."""
        values = np.zeros(self.nodes)
        values[self.node_of[: self.owned][~self.is_given]] = vector.array_r[~self.is_given]
        self.comm.Allreduce(MPI.IN_PLACE, values)
        return values

    def assemble(self, form: Any, vector: Any = None) -> Any:
        vector = dolfinx_mpc.assemble_vector(form, self.constraint, vector)
        vector.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
        vector.array[self.is_given] = 0
        return vector

    def matrix(self, form: Any, matrix: Any = None) -> Any:
        return dolfinx_mpc.assemble_matrix(form, self.constraint, self.walls, A=matrix)

    def compile(self, form: Expression) -> Any:
        return compile_form(form, self.comm)


def compile_form(form: Expression, comm: Any, dtype: type = float) -> Any:
    """Under a lock, so that processes neither race nor trip over a killed one's files."""
    with ExitStack() as held:
        folder = comm.bcast(_forms_folder(held) if comm.rank == 0 else None)
        if comm.rank == 0:  # dolfinx compiles there, and the other ranks wait for it
            held.enter_context(FileLock(folder / "lock"))
            for source in folder.glob("*.c"):
                if not source.with_suffix(".c.cached").exists():
                    source.unlink()
        options = {"cache_dir": folder, "cffi_extra_compile_args": COMPILER_FLAGS}
        compiled = fem.form(form, dtype=np.dtype(dtype).type, jit_options=options)
        comm.Barrier()  # a temporary folder must outlast every rank's use of it
        return compiled


def _forms_folder(held: ExitStack) -> Path:
    """In the user's cache, or where that cannot be written, a folder that lasts while `held`."""
    folder = user_cache_path("opbench-forms")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    return Path(held.enter_context(TemporaryDirectory()))


def _is_far(x: Array) -> Array:
    return x > 1 - 1e-9


def _unit_cube(comm: Any, cells: int, dim: int) -> Any:
    if dim == 1:
        return mesh.create_unit_interval(comm, cells)
    create = mesh.create_unit_square if dim == 2 else mesh.create_unit_cube
    return create(comm, *[cells] * dim, mesh.CellType[CELLS[dim]])
