"""Reading all of an import before any of it is written, to describe it or to refuse it."""

import itertools

import numpy as np
import xxhash

from opbench.base.limits import power_of_two_within
from opbench.errors import InputError
from opbench.importing.coordinates import check_one_domain
from opbench.importing.pairs import Pair
from opbench.importing.sources import listed
from opbench.sampling.noise import typical_norm
from opbench.spaces import Side
from opbench.store import SPLITS, Metadata, Sizes, formats
from opbench.store.metadata import on_other_grid
from opbench.store.origin import Imported, ImportedFile
from opbench.values import Array

BOXES = {1: "interval", 2: "square", 3: "cube"}
JUDGED_NUMBERS = 2**16  # of a slab, for what rounding does to it
ROUNDING = 2e-6  # of the fields' variation, that float32 may cost


class _FlattenedError(Exception):
    """float32 would flatten the fields."""


def survey(pairs: list[Pair], name: str) -> tuple[Metadata, Sizes]:
    if not pairs:
        raise InputError("There is nothing to import; name at least one file.")
    pairs = sorted(pairs, key=lambda pair: SPLITS.index(pair.split))
    test_shape = _test_shape(pairs)
    check_one_domain((pair.source, pair.axes) for pair in pairs)
    try:
        return _survey(pairs, name, max(pair.dtype for pair in pairs), test_shape)
    except _FlattenedError:
        return _survey(pairs, name, "float64", test_shape)


def _test_shape(pairs: list[Pair]) -> tuple[int, ...] | None:
    """That of the test samples' grid, if they have their own. All else must be alike."""
    first, last = pairs[0], pairs[-1]
    shape = _other_shape(first, last) if first.split != "test" and last.split == "test" else None
    for pair in pairs:
        own_shape = shape if pair.split == "test" else None
        if pair.sides != tuple(on_other_grid(side, own_shape) for side in first.sides):
            other = last if own_shape and pair is not last else first
            raise InputError(
                f"{pair.source} holds {_contents(pair)}, and {other.source} holds "
                f"{_contents(other)}; they must share their fields, times, walls and points. Only "
                "the test samples may have a grid of their own. Import it into another store."
            )
    return shape


def _other_shape(first: Pair, second: Pair) -> tuple[int, ...] | None:
    """That of the second pair's grid, if it has as many axes as the first one's and other sides."""
    own, other = first.sides[1].own_grid, second.sides[1].own_grid
    if own and other and len(own.shape) == len(other.shape) and own.shape != other.shape:
        return other.shape
    return None


def _contents(pair: Pair) -> str:
    x, y = pair.sides
    return f"{', '.join(x.channels)} -> {', '.join(y.channels)} on {y.fields[0].describe()}"


def _norms(side: Side, rows: Array) -> Array:
    """Of each sample's fields."""
    parts = zip(side.fields, side.split(rows), strict=True)
    coordinates = (field.space.to_orthonormal(part) for field, part in parts)
    return np.column_stack(
        [np.linalg.norm(own.reshape(len(rows), -1), axis=1) for own in coordinates]
    )


def _with_units(side: Side, norms: Array) -> Side:
    """Several fields count alike, whatever their units. An export has its own already."""
    if len(side.fields) == 1 or any(field.unit != 1 for field in side.fields):
        return side
    units = (typical_norm(own) if own.any() else 1.0 for own in norms.T)
    return Side.of(*(field.but(unit=unit) for field, unit in zip(side.fields, units, strict=True)))


def _survey(
    pairs: list[Pair], name: str, dtype: str, test_shape: tuple[int, ...] | None
) -> tuple[Metadata, Sizes]:
    (x_side, y_side), sizes = pairs[0].sides, dict.fromkeys(SPLITS, 0)
    hasher, parts = xxhash.xxh3_64(formats.hashed_sides(x_side, y_side)), []
    inputs: list[tuple[Pair, Array]] = []  # a digest of each sample's
    for split in SPLITS:
        hasher.update(split.encode())
        for pair in (pair for pair in pairs if pair.split == split):
            digests: list[int] = []
            for slab in pair.slabs():
                first, sides = pair.samples[len(digests)], zip(pair.names, slab, strict=True)
                x, y = (_as_stored(pair, *side, first, dtype) for side in sides)
                hasher.update(x.data)
                hasher.update(y.data)
                parts.append(_norms(pair.sides[1], y))
                digests += [xxhash.xxh3_64_intdigest(row.data) for row in x]
            inputs.append((pair, np.array(digests, np.uint64)))
            sizes[split] += len(digests)
    if not (norms := np.concatenate(parts)).any():
        raise InputError(f"Every {pairs[0].names[1]} is zero; check --y-key.")
    _check_held_out(inputs)
    y_side = _with_units(y_side, norms)
    units = [field.unit for field in y_side.fields]
    metadata = Metadata.model_validate(
        {
            "name": name,
            "x": x_side,
            "y": y_side,
            "test_shape": test_shape,
            "origin": Imported(files=tuple(map(_described, pairs))),
            "dtype": dtype,
            "data_hash": hasher.hexdigest(),
            "signal": typical_norm(np.linalg.norm(norms / units, axis=1)),
        }
    )
    # An import is never extended, so a longer block would only be padding.
    length = min(metadata.with_block_length().block_length, max(sizes.values()))
    return metadata.but(block_length=power_of_two_within(length)), Sizes(**sizes)


def _as_stored(pair: Pair, name: str, slab: Array, first: int, dtype: str) -> Array:
    with np.errstate(over="ignore"):
        stored = np.ascontiguousarray(slab, dtype)
    bad = np.flatnonzero(~np.isfinite(stored).all(1))
    if len(bad):
        raise InputError(
            f"In {pair.source}, sample {first + bad[0]} of {name} holds NaN or infinity; remove "
            "or repair it."
        )
    if dtype == "float32" and not np.can_cast(slab.dtype, dtype) and _is_flattened(slab):
        raise _FlattenedError
    return stored


def _is_flattened(slab: Array) -> bool:
    """Whether rounding to float32 takes a share of how the fields vary, or differ."""
    exact = slab[:: max(1, min(len(slab) // 8, slab.size // JUDGED_NUMBERS))].astype(float)
    rounding = np.square(exact - exact.astype(np.float32)).mean()
    variances = [exact.var(axis).mean() for axis in (0, 1) if np.ptp(exact, axis).any()]
    return bool(variances and rounding > ROUNDING**2 * min(variances))


def _check_held_out(inputs: list[tuple[Pair, Array]]) -> None:
    for (seen, known), (held_out, digests) in itertools.combinations(inputs, 2):
        if seen.split == held_out.split:
            continue
        repeats = np.flatnonzero(np.isin(digests, known))
        if len(repeats):
            twin = np.flatnonzero(known == digests[repeats[0]])[0]
            raise InputError(
                f"{len(repeats):,} of the {len(digests):,} {held_out.split} inputs in "
                f"{held_out.source} are also {seen.split} inputs in {seen.source} (its "
                f"sample {held_out.samples[repeats[0]]} is sample {seen.samples[twin]} there); "
                "remove them from one of the two."
            )


def _described(pair: Pair) -> ImportedFile:
    _, y = pair.sides
    grid = f"{y.size:,} coefficients"
    if y.own_grid:
        grid = f"{y.own_grid} of the unit {'torus' if y.box.is_periodic else BOXES[y.box.dim]}"
    elif y.own_mesh:
        grid = y.own_mesh.describe()
    return ImportedFile(
        file=listed([file.short_name for file in pair.source.files]),
        arrays=pair.names,
        split=pair.split,
        samples=len(pair.samples),
        grid=grid,
        unused=pair.unused,
    )
