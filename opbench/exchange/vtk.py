"""Samples for ParaView: a .vtu file for each, and a .pvd file that lists them as steps in time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from opbench.base.atomic import replacing
from opbench.loader import Dataset
from opbench.spaces import Side
from opbench.values import Array

SIMPLICES = {2: "triangle", 3: "tetra"}
# VTK goes round the corners of a square.
CUBES = {
    1: ("line", [0, 1]),
    2: ("quad", [0, 2, 3, 1]),
    3: ("hexahedron", [0, 4, 6, 2, 1, 5, 7, 3]),
}


def sample_files(data: Dataset, collection: Path) -> list[Path]:
    """They lie in a folder with the collection's name."""
    return [collection.with_suffix("") / f"{number:06}.vtu" for number in range(len(data))]


def _cells(data: Dataset) -> tuple[str, Array]:
    if not data.is_on_grid:
        return SIMPLICES[len(data.coordinates)], data.cells
    shape = data.grid.shape
    numbers = np.arange(np.prod(shape)).reshape(shape)
    ends = itertools.product([slice(-1), slice(1, None)], repeat=len(shape))
    kind, order = CUBES[len(shape)]
    return kind, np.column_stack([numbers[end].ravel() for end in ends])[:, order]


def _in_space(vectors: Array) -> Array:
    """From (dim, points) to (points, 3)."""
    return np.pad(vectors.T, [(0, 0), (0, 3 - len(vectors))])


def _named(side: Side, values: Array) -> Iterator[tuple[str, Array]]:
    """A field with a component for each axis is a vector, which ParaView can draw or warp by."""
    for field, layers in zip(side.fields, side.layers.values(), strict=True):
        own = values.reshape(np.prod(side.value_axes), -1)[layers]
        if field.components == tuple("xyz"[: field.space.dim]) and not field.times:
            yield field.name, _in_space(own)
        elif not field.along:
            times = [f" at {time:g}" for time in field.times] or [""]
            yield from zip(map("".join, itertools.product(field.channels, times)), own, strict=True)


def write_vtk(data: Dataset, collection: Path) -> None:
    import meshio

    metadata, cells, files = data.metadata, [_cells(data)], sample_files(data, collection)
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    steps = ElementTree.SubElement(root, "Collection")
    for number, (path, sample) in enumerate(zip(files, data, strict=True)):
        places = data.coordinates if data.is_on_grid else data.subset([number]).positions[0]
        outputs = dict(_named(metadata.y, sample["y"]))
        inputs = {
            f"input {name}" if name in outputs else name: own
            for name, own in _named(metadata.x, sample["x"])
        }
        mesh = meshio.Mesh(_in_space(places.reshape(len(places), -1)), cells, inputs | outputs)
        with replacing(path) as unfinished:
            meshio.vtu.write(unfinished, mesh)
        name = path.relative_to(collection.parent).as_posix()
        ElementTree.SubElement(steps, "DataSet", timestep=str(number), file=name)
    with replacing(collection) as unfinished:
        ElementTree.ElementTree(root).write(unfinished, "utf-8", xml_declaration=True)
