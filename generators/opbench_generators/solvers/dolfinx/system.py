"""A system's residual as dolfinx assembles it, from the user's own forms on the moved mesh.

The residual alone decides what a solution is, so this checks our elements and our algebra.
"""

from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

from opbench.values import Array
from opbench_generators.solvers.dolfinx.domain import compile_form
from opbench_generators.systems.discrete import Discrete
from opbench_generators.systems.elements import Parts
from opbench_generators.systems.pointwise import State
from opbench_generators.systems.statement import NamedFields
from opbench_generators.systems.topology import numbered


class Residual:
    def __init__(self, discrete: Discrete) -> None:
        self.discrete, equation, elements = discrete, discrete.equation, discrete.elements
        statement = equation.statement
        self.parts = 2 if equation.is_complex else 1
        dtype = complex if equation.is_complex else float
        element, numbers, places = elements.for_basix(elements.degree)
        self.domain = domain = self._mesh(element, numbers, places)
        self.unmoved, order = domain.geometry.x.copy(), domain.topology.original_cell_index
        self.node_of_point = np.empty(len(self.unmoved), int)
        self.node_of_point[domain.geometry.dofmaps[0]] = numbers[order]

        scalars = [elements.for_basix(degree) for degree in discrete.degrees[:: self.parts]]
        W = fem.functionspace(domain, basix.ufl.mixed_element([each[0] for each in scalars]))
        self.u, V = fem.Function(W, dtype=dtype), fem.functionspace(domain, element)
        # Our numbers of the real and the imaginary part of each of dolfinx's unknowns.
        self.ours = np.empty((self.parts, len(self.u.x.array)), int)
        for k, start in enumerate(discrete.starts[:-1]):
            scalar, part = divmod(k, self.parts)
            self.ours[part, W.sub(scalar).dofmap.list] = start + scalars[scalar][1][order]
        self.inputs = {field.name: fem.Function(V, dtype=dtype) for field in equation.inputs}
        self.node_of_input = np.empty(V.dofmap.index_map.size_local, int)
        self.node_of_input[V.dofmap.list] = numbers[order]

        facets = [(k, self._facets(parts)) for k, parts in enumerate(equation.regions, start=1)]
        ds = ufl.ds(domain=domain, subdomain_data=facets, metadata=elements.quadrature)
        u, v = (statement.arranged([*each]) for each in (self.u, ufl.TestFunction(W)))
        fields = NamedFields(
            statement, domain, self.inputs, u, lambda parts: ds(equation.regions.index(parts) + 1)
        )
        a, L = equation.problem.forms(u, v, fields, ufl.dx(domain, metadata=elements.quadrature))
        self.form = compile_form(a - L, MPI.COMM_SELF, dtype)

    @staticmethod
    def _mesh(element: Any, numbers: Array, places: Array) -> Any:
        """On the torus one node has several places, and so several points."""
        dim = places.shape[2]
        laps = np.rint(places).astype(int) * (np.abs(places - 1) < 1e-12)
        _, cells = numbered(np.column_stack([numbers.ravel(), laps.reshape(-1, dim)]))
        points = np.empty((cells.max() + 1, dim))
        points[cells] = places.reshape(-1, dim)
        geometry = ufl.Mesh(basix.ufl.blocked_element(element, shape=(dim,)))
        return mesh.create_mesh(MPI.COMM_SELF, cells.reshape(numbers.shape), geometry, points)

    def _facets(self, parts: Parts) -> Array:
        topology = self.domain.topology
        topology.create_connectivity(topology.dim - 1, topology.dim)
        topology.create_entity_permutations()
        exterior = mesh.exterior_facet_indices(topology)
        nodes = self.node_of_point[
            mesh.entities_to_geometry(self.domain, topology.dim - 1, exterior)
        ]
        chosen = exterior[np.isin(nodes, self.discrete.elements.nodes_on(parts)).all(1)]
        return np.asarray(
            fem.compute_integration_domains(fem.IntegralType.exterior_facet, topology, chosen)
        )

    def __call__(self, state: State) -> Array:
        """For one sample."""
        functions, points = state.functions, self.domain.geometry.x
        u = np.concatenate([functions[k][:, 0] for k in range(len(self.discrete.degrees))])
        real, *imag = u[self.ours]
        self.u.x.array[:] = real + 1j * imag[0] if imag else real
        points[:] = self.unmoved
        for name, function in self.inputs.items():
            function.x.array[:] = functions[name][self.node_of_input, 0]
            for axis, vector in enumerate(self.discrete.along[name]):
                points[:, axis] += (vector * functions[name][:, 0])[self.node_of_point]
        loads = fem.assemble_vector(self.form).array
        parts = np.array([loads.real, -loads.imag][: self.parts])
        return np.bincount(self.ours.ravel(), parts.ravel(), len(u))[:, None]
