"""Writing a store. Blocks share no file, so any number of processes can write different ones."""

import json
import warnings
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

LIBRARIES = ("opbench", "numpy", "zarr", "numba", "pywavelets", "fenics-ffcx", "fenics-dolfinx")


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
    root = {"zarr_format": 3, "node_type": "group", "attributes": _attributes(stamped)}
    _write_whole(path / "zarr.json", json.dumps(root).encode())


def write_layout(path: Path, metadata: Metadata) -> None:
    """Write everything but the blocks, and so declare that `metadata.sizes` are complete.

    The root goes last, with the sizes and the consolidated metadata in one file, so a reader sees
    either the old store or the new one.
    """
    files = _layout(metadata)
    for key in sorted(files, key=lambda key: key == "zarr.json"):
        _write_whole(path / key, files[key].to_bytes())


def _layout(metadata: Metadata) -> dict[str, Any]:
    import zarr
    from zarr.codecs import Crc32cCodec

    def add(group: Any, name: str, dimensions: list[str], **options: Any) -> None:
        encoding = {"name": "default", "separator": "."}
        options |= {"compressors": Crc32cCodec(), "chunk_key_encoding": encoding}
        group.create_array(name, dimension_names=dimensions, **options)

    files: dict[str, Any] = {}
    root = zarr.create_group(files, attributes=_attributes(metadata))
    records = root.create_group("records")
    for split in SPLITS:
        group = root.create_group(split)
        arrays, size = metadata.layout(split), metadata.sizes[split]
        for name, array in arrays.items():
            axes, shape = array.dimensions, array.shape
            layout = {"shape": (size, *shape), "chunks": (metadata.block_length, *shape)}
            add(group, name, ["sample", *axes], dtype=metadata.dtype, fill_value=np.nan, **layout)
        for name, (dimensions, values) in describe_modes(metadata.of_split(split)).items():
            missing = np.nan if values.dtype.kind == "f" else -1
            add(group, name, dimensions, data=values, chunks=values.shape, fill_value=missing)
        columns = ["count", *arrays]
        add(
            records,
            split,
            [f"{split}_block", f"{split}_column"],
            shape=(metadata.blocks(size), len(columns)),
            chunks=(1, len(columns)),
            dtype=chunks.RECORD_DTYPE,
            attributes={"columns": columns},
        )
    with warnings.catch_warnings():
        # Zarr notes that this is an extension of version 3. xarray relies on it.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(root.store)
    return files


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
