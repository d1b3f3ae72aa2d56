"""Reading all of an import before any of it is written, to describe it or to refuse it."""

import itertools
from collections.abc import Iterator

import numpy as np
import xxhash

from opbench.base.arrayfiles import reading
from opbench.errors import InputError
from opbench.exchange.layouts import Pair
from opbench.sampling.noise import typical_norm
from opbench.store import SPLITS, Metadata, Sizes, formats
from opbench.store.origin import Imported, ImportedFile
from opbench.values import Array

SLAB_NUMBERS = 2**24  # read at once from each array
JUDGED_NUMBERS = 2**16  # of a slab, for what rounding does to it
ROUNDING = 2e-6  # of the fields' variation, that float32 may cost


def slabs(pair: Pair) -> Iterator[tuple[Array, Array]]:
    """Its x and y, a few flat samples at a time, as precise as the file has them."""
    step = max(1, SLAB_NUMBERS // max(side.size for side in pair.sides))
    for start in range(0, pair.x.shape[0], step):
        with reading(pair.file.path):
            x, y = (np.asarray(array[start : start + step]) for array in (pair.x, pair.y))
        yield x.reshape(len(x), -1), y.reshape(len(y), -1)


class _FlattenedError(Exception):
    """float32 would flatten the fields."""


def survey(pairs: list[Pair], name: str) -> tuple[Metadata, Sizes]:
    if not pairs:
        raise InputError("There is nothing to import; name at least one file.")
    for pair in pairs:
        if pair.sides != pairs[0].sides:
            raise InputError(
                f"{pair.file.path} has another grid or boundary than {pairs[0].file.path}, with "
                f"fields of shape {tuple(pair.y.shape[1:])}; import it into a store of its own."
            )
    try:
        return _survey(pairs, name, max(pair.dtype for pair in pairs))
    except _FlattenedError:
        return _survey(pairs, name, "float64")


def _survey(pairs: list[Pair], name: str, dtype: str) -> tuple[Metadata, Sizes]:
    (x_side, y_side), sizes = pairs[0].sides, dict.fromkeys(SPLITS, 0)
    hasher, norms = xxhash.xxh3_64(formats.hashed_sides(x_side, y_side)), []
    inputs: list[tuple[Pair, Array]] = []  # a digest of each sample's
    for split in SPLITS:
        hasher.update(split.encode())
        for pair in (pair for pair in pairs if pair.split == split):
            digests: list[int] = []
            for slab in slabs(pair):
                sides = zip(pair.names, slab, strict=True)
                x, y = (_as_stored(pair, *side, len(digests), dtype) for side in sides)
                hasher.update(x.data)
                hasher.update(y.data)
                norms.append(np.linalg.norm(y_side.to_orthonormal(y), axis=1))
                digests += [xxhash.xxh3_64_intdigest(row.data) for row in x]
            inputs.append((pair, np.array(digests, np.uint64)))
            sizes[split] += len(digests)
    if not any(part.any() for part in norms):
        raise InputError(f"Every {pairs[0].names[1]} is zero; check --y-key.")
    _check_held_out(inputs)
    metadata = Metadata.model_validate(
        {
            "name": name,
            "x": x_side,
            "y": y_side,
            "origin": Imported(files=tuple(map(_described, pairs))),
            "dtype": dtype,
            "data_hash": hasher.hexdigest(),
            "signal": typical_norm(np.concatenate(norms)),
        }
    )
    return metadata.with_block_length(), Sizes(**sizes)


def _as_stored(pair: Pair, name: str, slab: Array, first: int, dtype: str) -> Array:
    with np.errstate(over="ignore"):
        stored = np.ascontiguousarray(slab, dtype)
    bad = np.flatnonzero(~np.isfinite(stored).all(1))
    if len(bad):
        raise InputError(
            f"In {pair.file.path}, sample {first + bad[0]} of {name} holds NaN or infinity; remove "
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
                f"{held_out.file.path} are also {seen.split} inputs in {seen.file.path} (its "
                f"sample {repeats[0]} is sample {twin} there); remove them from one of the two."
            )


def _described(pair: Pair) -> ImportedFile:
    _, y = pair.sides
    grid = f"{y.size:,} coefficients"
    if y.own_grid:
        grid = f"{y.own_grid} of the unit {'torus' if y.box.is_periodic else 'cube'}"
    return ImportedFile(
        file=pair.file.short_name.as_posix(),
        arrays=pair.names,
        split=pair.split,
        samples=pair.x.shape[0],
        grid=grid,
    )
