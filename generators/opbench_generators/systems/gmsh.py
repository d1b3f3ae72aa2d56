"""A user's Gmsh file, as a checked mesh of simplices. Its physical groups name the boundary."""

import contextlib
import io
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from opbench.base.limits import MAX_MESH_NODES
from opbench.errors import InputError
from opbench.spaces.quadrilaterals import halved, smaller_halves
from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.systems.topology import facets_of, is_among, numbered

SIMPLICES = {1: "line", 2: "triangle", 3: "tetra"}
FLAT = 1e-9  # a length or a volume that is nothing, relative to those around it


def read_gmsh(path: Path, dim: int) -> Simplices:
    file = _read(path, dim)
    points, cells = _points(file, dim, path), _cells(file, dim, path)
    used = np.unique(cells)
    if len(used) > MAX_MESH_NODES:
        raise InputError(
            f"{path} has {len(used):,} nodes, and at most {MAX_MESH_NODES:,} are supported; "
            "coarsen it. The solver refines it as far as the tolerance needs."
        )
    facets, _ = numbered(facets_of(cells).reshape(-1, dim))
    parts = {name: facets[is_among(facets, own)] for name, own in _groups(file, dim).items()}
    mesh = Simplices.of(
        points[used],
        np.searchsorted(used, cells),
        {name: np.searchsorted(used, own) for name, own in parts.items() if len(own)},
    )
    if flaw := _flaw(mesh):
        raise InputError(f"{path} has {flaw}.")
    return mesh


def _read(path: Path, dim: int) -> Any:
    try:
        content = path.read_bytes()
        if b"$EndElements" not in content:  # the reader would take a part for the whole
            raise EOFError
        file = _parsed(content)
        # Of a facet's groups in format 4.1, the reader keeps the first, and those with names.
        blocks = zip(file.cells, file.cell_data.get("gmsh:physical", ()), strict=False)
        tags = {tag for block, own in blocks if block.dim == dim - 1 for tag in np.unique(own)}
        unnamed = tags - {0, *(tag for tag, own in file.field_data.values() if own == dim - 1)}
        lines = ["$PhysicalNames", len(unnamed), *(f'{dim - 1} {tag} "{tag}"' for tag in unnamed)]
        names = "\n".join(map(str, ["$EndMeshFormat", *lines, "$EndPhysicalNames"])).encode()
        return _parsed(content.replace(b"$EndMeshFormat", names, 1)) if unnamed else file
    except Exception as error:  # of any kind, since the reader checks little
        raise InputError(
            f"{path} is not a whole Gmsh mesh ({error!r:.80}); save it from Gmsh as .msh, in "
            "format 4.1 or 2.2, with every part in a physical group and without Mesh.SaveAll."
        ) from None


def _parsed(content: bytes) -> Any:
    import meshio

    with TemporaryFile() as file, contextlib.redirect_stderr(io.StringIO()):
        file.write(content)
        file.seek(0)
        return meshio.gmsh.main.read_buffer(file)


def _points(file: Any, dim: int, path: Path) -> Array:
    if not (len(file.points) and np.isfinite(file.points).all()):
        raise InputError(f"{path} has no nodes, or some that are not finite; mesh it again.")
    if any(block.dim > dim for block in file.cells):
        raise InputError(
            f"{path} is a mesh of more dimensions than {dim}; change the recipe's dim."
        )
    extent = np.ptp(file.points, axis=0)
    if (extent[dim:] > FLAT * extent.max()).any():
        raise InputError(
            f"{path} does not lie in a plane of constant z; move it there, or set dim."
        )
    return np.asarray(file.points[:, :dim], float)


def _cells(file: Any, dim: int, path: Path) -> Array:
    parts = []
    for block in (block for block in file.cells if block.dim == dim):
        if block.type == "quad":
            fullest = smaller_halves(file.points[block.data, :2]).argmax(1)
            parts.append(halved(block.data, fullest).reshape(-1, 3))
        elif block.type == SIMPLICES[dim]:
            parts.append(block.data)
        else:
            raise InputError(
                f"{path} has cells of the type {block.type}; mesh it with first-order triangles, "
                "quadrilaterals or tetrahedra."
            )
    if not parts:
        group = "Surface" if dim == 2 else "Volume"
        raise InputError(
            f"{path} has no cells of {dim} dimensions; mesh it with gmsh -{dim}, and give it a "
            f"Physical {group}."
        )
    # Format 2.2 repeats a cell for each group that holds it.
    cells = np.vstack(parts)
    return np.asarray(cells[np.sort(np.unique(numbered(np.sort(cells))[1], return_index=True)[1])])


def _groups(file: Any, dim: int) -> dict[str, Array]:
    """The facets of each physical group."""
    names = {tag: name for name, (tag, own) in file.field_data.items() if own == dim - 1}
    tags, groups = file.cell_data.get("gmsh:physical"), defaultdict(list)
    for number, block in enumerate(file.cells):
        if block.type != SIMPLICES[dim - 1] or not tags:
            continue
        for tag in np.unique(tags[number][tags[number] > 0]):
            groups[names[tag]].append(block.data[tags[number] == tag])
        for name in names.values() & file.cell_sets.keys():
            groups[name].append(block.data[file.cell_sets[name][number].astype(int)])
    return {name: np.sort(np.vstack(facets)) for name, facets in groups.items()}


def _flaw(mesh: Simplices) -> str | None:
    from scipy.spatial import KDTree

    def near(nodes: Array) -> str:
        return "near ({})".format(", ".join(f"{x:.4g}" for x in mesh.points[nodes].mean(0)))

    cells = np.sort(mesh.cells)
    sides = mesh.points[cells[:, 1:]] - mesh.points[cells[:, :1]]
    volumes = np.linalg.det(sides) / np.abs(sides).max((1, 2)).clip(1e-300) ** mesh.dim
    if (is_flat := np.abs(volumes) < FLAT).any():
        return f"a cell without volume {near(cells[is_flat.argmax()])}; mesh it again"
    # Two cells lie on either side of a facet if they give it opposite orientations.
    facets, numbers = numbered(facets_of(cells).reshape(-1, mesh.dim))
    signs = np.outer(np.sign(volumes), (-1) ** np.arange(mesh.dim + 1)).ravel()
    is_folded = (np.abs(np.bincount(numbers, signs)) > 1) | (np.bincount(numbers) > 2)
    if is_folded.any():
        where = near(facets[is_folded.argmax()])
        return f"an inverted cell, or cells that overlap, {where}; mesh it again"
    twins = KDTree(mesh.points).query_pairs(FLAT * np.ptp(mesh.points, axis=0).max())
    if twins:
        return (
            f"two nodes in one place {near(np.array(min(twins)))}, so its pieces are not joined; "
            "join them by Coherence or BooleanFragments"
        )
    return None
