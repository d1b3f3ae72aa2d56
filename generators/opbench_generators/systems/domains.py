"""From a recipe's domain to its stored mesh, the equation on it, and its elements."""

import math

import numpy as np

from opbench.base.limits import MAX_NODES_PER_AXIS, MAX_UNKNOWNS
from opbench.errors import InputError, unknown
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.files import MESH_FILES
from opbench.recipes.resolved import BOX, FILE, Domain
from opbench.spaces.elements import Line
from opbench.spaces.simplices import Simplices
from opbench_generators.problems import make_problem
from opbench_generators.systems.box import BoxElements, walls
from opbench_generators.systems.elements import ALL, Elements
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.gmsh import read_gmsh
from opbench_generators.systems.shapes import DIVISIONS, SHAPES
from opbench_generators.systems.simplex import SimplexElements
from opbench_generators.systems.statement import Statement


def read_domain(recipe: Recipe) -> tuple[Domain, Simplices | None]:
    """With the mesh that samples are stored on, unless it is the unit cube."""
    table = recipe.domain
    if table is None or (table.shape, table.divisions) == (BOX, None):
        return Domain(shape=BOX), None
    if recipe.dim == 1 or (table.shape and recipe.dim != 2):
        raise InputError("A built-in shape has dim = 2, and a file's mesh 2 or 3; change dim.")
    if table.file:
        if table.file not in MESH_FILES:
            raise InputError("This domain is in a file; give its recipe, not the store.")
        mesh = read_gmsh(MESH_FILES[table.file], recipe.dim)
        return Domain(shape=FILE, simplices=mesh), mesh
    if table.shape not in SHAPES:
        raise unknown("shape", table.shape, SHAPES)
    divisions = table.divisions or DIVISIONS
    return Domain(shape=table.shape, divisions=divisions), SHAPES[table.shape].stored(divisions)


def count_nodes(resolved: Resolved, mesh: Mesh) -> float:
    """Roughly."""
    stored, dim = resolved.y.own_mesh, resolved.dim
    cubes = len(stored.cells) / math.factorial(dim) if stored else 1
    return float(cubes * (mesh.cells * mesh.degree) ** dim)


def most_cells(resolved: Resolved, degree: int, scalars: int) -> int:
    """Of the finest mesh that can be solved on."""
    each = scalars * count_nodes(resolved, Mesh(degree=degree, cells=1))
    affordable = int((MAX_UNKNOWNS[resolved.dim] / each) ** (1 / resolved.dim))
    # A reference may be twice as fine as a recipe's own mesh.
    return min(affordable, 2 * MAX_NODES_PER_AXIS // degree)


def make_elements(resolved: Resolved, mesh: Mesh, degrees: set[int]) -> Elements:
    domain = resolved.domain
    assert domain
    if domain.shape == BOX:
        line = Line(mesh.cells, mesh.degree, resolved.y.box.is_periodic)
        return BoxElements(line, resolved.dim, degrees)
    if domain.simplices is not None:
        return SimplexElements(domain.simplices, np.asarray, mesh.cells, degrees)
    assert domain.divisions
    shape = SHAPES[domain.shape]
    return SimplexElements(shape.straight(domain.divisions), shape.placed, mesh.cells, degrees)


def boundary_names(dim: int, periodic: bool, mesh: Simplices | None) -> list[str]:
    return [] if periodic else [*(mesh.boundaries if mesh else walls(dim)), ALL]


def equation_of(resolved: Resolved) -> Equation:
    problem, mesh = make_problem(resolved.problem, resolved.dim), resolved.y.own_mesh
    names = boundary_names(resolved.dim, problem.periodic, mesh)
    return Equation(
        Statement(problem, resolved.dim, resolved.formulas, names), resolved.drawn.fields
    )
