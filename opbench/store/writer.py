"""Writing a store. Blocks share no file, so any number of processes can write different ones."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.atomic import replacing
from opbench.store import chunks, formats
from opbench.store.metadata import SPLITS, Metadata, named, sealed
from opbench.values import Array

LIBRARIES = ("opbench", "numpy", "numba", "pywavelets", "fenics-ffcx", "fenics-dolfinx")


def describe_modes(metadata: Metadata) -> dict[str, tuple[list[str], Array]]:
    """The arrays that say what each mode and time is, with the names of their dimensions."""
    arrays = {}
    for key, side in (("x", metadata.x), ("y", metadata.y)):
        for field in side.fields:
            index, weight, scale, mode, component = (
                named(f"{key}_{stem}", field, side)
                for stem in ("index", "weight", "scale", "mode", "component")
            )
            arrays[index] = [mode, component], field.space.index.astype("int32")
            arrays[weight] = [mode], field.space.weight
            if key == "x" and (scales := metadata.origin.scale(field)) is not None:
                arrays[scale] = [mode], scales
        if mesh := side.own_mesh:
            arrays["mesh_points"] = ["mesh_node", "mesh_axis"], mesh.points
            arrays["mesh_cells"] = ["mesh_cell", "mesh_corner"], mesh.cells
        if side.times:
            arrays[f"{key}_time"] = [f"{key}_time"], np.array(side.times)
    return arrays


def _attributes(metadata: Metadata) -> dict[str, Any]:
    attribute, details = formats.write(metadata)
    return {"opbench": sealed(attribute), "opbench_details": sealed(details)}


def begin(path: Path, metadata: Metadata) -> None:
    """A store with no finished samples is its root alone. Its arrays are declared at the end."""
    stamped = metadata.but(versions=library_versions())
    _write_node(path, _group(**_attributes(stamped)))


def write_layout(path: Path, metadata: Metadata) -> None:
    """Write everything but the blocks, and so declare that `metadata.sizes` are complete.

    The root goes last, with the sizes and the consolidated metadata in one file, so a reader sees
    either the old store or the new one.
    """
    nodes = {name: _group() for name in ("records", *SPLITS)}
    for split in SPLITS:
        arrays, size = metadata.layout(split), metadata.sizes[split]
        for name, array in arrays.items():
            lengths, block = {"sample": size, **array.dimensions}, metadata.block_length
            nodes[f"{split}/{name}"] = _array(lengths, metadata.dtype, block)
        for name, (dimensions, values) in describe_modes(metadata.of_split(split)).items():
            lengths = dict(zip(dimensions, values.shape, strict=True))
            nodes[f"{split}/{name}"] = _array(lengths, values.dtype.name, len(values))
            key = chunks.chunk_key(f"{split}/{name}", 0, values.ndim - 1)
            _write_chunk(path / key, np.ascontiguousarray(values))
        columns = ["count", *arrays]
        lengths = {f"{split}_block": metadata.blocks(size), f"{split}_column": len(columns)}
        nodes[f"records/{split}"] = _array(lengths, chunks.RECORD_DTYPE, 1, columns=columns)
    for name, node in nodes.items():
        _write_node(path / name, node)
    # An extension of version 3, which xarray relies on.
    consolidated = {"kind": "inline", "must_understand": False, "metadata": nodes}
    _write_node(path, _group(**_attributes(metadata)) | {"consolidated_metadata": consolidated})


# Importing Zarr and having it write these few lines would slow every run's end.
def _group(**attributes: Any) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def _array(lengths: dict[str, int], dtype: str, rows: int, **attributes: Any) -> dict[str, Any]:
    """In chunks of so many whole rows."""
    shape = list(lengths.values())
    return _group(**attributes) | {
        "node_type": "array",
        "shape": shape,
        "dimension_names": list(lengths),
        "data_type": dtype,
        "fill_value": {"f": "NaN", "i": -1, "u": 0}[np.dtype(dtype).kind],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows, *shape[1:]]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
    }


def _write_node(folder: Path, node: dict[str, Any]) -> None:
    _write_whole(folder / "zarr.json", json.dumps(node).encode())


def empty_block(metadata: Metadata, split: str) -> dict[str, Array]:
    """Room for one block of each array."""
    shapes = metadata.arrays(split).items()
    return {
        name: np.empty((metadata.block_length, *shape), metadata.dtype) for name, shape in shapes
    }


def write_block(
    path: Path, metadata: Metadata, split: str, block: int, arrays: Mapping[str, Array], count: int
) -> None:
    """Write an `empty_block` whose first `count` samples are filled in, and then its record."""
    record = [count]
    for name, chunk in arrays.items():
        chunk[count:] = np.nan
        _write_chunk(path / chunks.chunk_key(f"{split}/{name}", block, chunk.ndim - 1), chunk)
        record.append(chunks.digest(metadata, split, name, block, chunk[:count]))
    _write_chunk(path / chunks.record_key(split, block), np.array(record, chunks.RECORD_DTYPE))


def _write_chunk(path: Path, chunk: Array) -> None:
    _write_whole(path, chunk.data, chunks.checksum(chunk))


def _write_whole(path: Path, *parts: bytes | memoryview) -> None:
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        file.writelines(parts)


def library_versions(*others: str) -> dict[str, str]:
    versions = {}
    for library in (*LIBRARIES, *others):
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
