"""Samples for ParaView: a .vtu file for each, and a .pvd file that lists them as steps in time."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from opbench.errors import InputError
from opbench.exchange.arrays import Files, Splits
from opbench.exchange.views import on_grid
from opbench.loader import Dataset
from opbench.spaces import Side
from opbench.spaces.grid import GridSize, Placement
from opbench.values import Array

SIMPLICES = {2: "triangle", 3: "tetra"}
# VTK goes round the corners of a square.
CUBES = {
    1: ("line", [0, 1]),
    2: ("quad", [0, 2, 3, 1]),
    3: ("hexahedron", [0, 4, 6, 2, 1, 5, 7, 3]),
}


def view(data: Dataset, size: GridSize | None, placement: Placement | None) -> Dataset:
    if data.metadata.y.own_mesh and size is None and placement is None:
        return data.on_mesh()
    return on_grid(data, size, placement, usual="vertex")  # with both ends, the cells fill the box


def files(splits: Splits, out: Path) -> Files:
    """The samples lie in a folder with the collection's name."""
    (data,), folder = splits.values(), out.with_suffix("")
    if out.suffix.lower() != ".pvd":
        raise InputError(f"ParaView opens a collection by its suffix; name it {out.stem}.pvd.")
    if folder.is_file():
        raise InputError(f"{folder} is a file, where the samples would go; choose another name.")
    cells = _cells(data)
    samples: Files = {
        folder / f"{number:06}.vtu": partial(_write_sample, data, cells, number)
        for number in range(len(data))
    }
    return samples | {out: partial(_write_collection, [f"{folder.name}/{p.name}" for p in samples])}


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


def _write_sample(data: Dataset, cells: tuple[str, Array], number: int, path: Path) -> None:
    import meshio

    metadata, sample = data.metadata, data[number]
    places = data.coordinates if data.is_on_grid else data.subset([number]).positions[0]
    outputs = dict(_named(metadata.y, sample["y"]))
    inputs = {
        f"input {name}" if name in outputs else name: own
        for name, own in _named(metadata.x, sample["x"])
    }
    points = _in_space(places.reshape(len(places), -1))
    meshio.vtu.write(path, meshio.Mesh(points, [cells], inputs | outputs))


def _write_collection(names: list[str], path: Path) -> None:
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    steps = ElementTree.SubElement(root, "Collection")
    for number, name in enumerate(names):
        ElementTree.SubElement(steps, "DataSet", timestep=str(number), file=name)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)
