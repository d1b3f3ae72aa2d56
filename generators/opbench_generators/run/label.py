"""Labelling a file of inputs into a store. Like a run of drawn ones, it resumes and repairs."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from threadpoolctl import threadpool_limits

from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Recipe
from opbench.recipes.resolved import fingerprint, rounded
from opbench.sampling.noise import typical_norm
from opbench.spaces import Nodal
from opbench.store import Metadata, Sizes, Store
from opbench.store.destination import Destination
from opbench.store.origin import Labelled
from opbench.values import Array
from opbench_generators.function import make_function
from opbench_generators.function.stored import as_stored, equation_of
from opbench_generators.resolution.plan import plan, recipe_noise
from opbench_generators.run.blocks import Gap, fill, find_gaps
from opbench_generators.run.given import GivenInputs, OpenInputs
from opbench_generators.run.ranks import Ranks
from opbench_generators.run.resuming import other_equation, require_replaceable, require_room
from opbench_generators.solvers.base import refuse_unless

PROBES = 64  # spread over the file, for the truncation error and the signal


class Labeller:
    """From stored inputs to whole samples of a store."""

    def __init__(self, metadata: Metadata, solver: str | None) -> None:
        self.metadata, options = metadata, as_stored(metadata)._replace(solver=solver)
        self.function = make_function(equation_of(metadata), options, metadata.dtype == "float64")
        # Of a difference. Two solvers may settle on different meshes, each with its own error.
        self.tolerance = 2 * self.function.goal

    def __call__(self, x: Array, samples: Array) -> dict[str, Array]:
        sides = {"y_clean": self.metadata.y, "y_field": self.metadata.y.nodal}
        rows = {
            role: np.empty((len(x), side.size), x.dtype) for role, side in sides.items() if side
        }
        for part in self.function.solve(x.astype(float), samples):
            places = np.searchsorted(samples, part.samples)
            rows["y_clean"][places] = part.solved.y
            if "y_field" in rows:
                rows["y_field"][places] = self.function.nodal(part.solved)
        return rows | {"x": x}

    def difference(self, store: Store, split: str, number: int) -> float:
        """The relative one, of a stored solution from one that is made anew."""
        samples = np.array([number])
        fresh = self(store.rows(split, "x", samples), samples)["y_clean"]
        distance = np.linalg.norm(store.rows(split, "y_clean", samples) - fresh)
        return float(distance / (np.linalg.norm(fresh) or 1))


def _identity(metadata: Metadata) -> tuple[object, ...]:
    return metadata.data_hash, metadata.noise, metadata.seed


def _split_sizes(count: int, asked: dict[str, int]) -> Sizes:
    val, test = asked.get("n_val", 0), asked.get("n_test", 0)
    train = asked.get("n", max(0, count - val - test))
    if not 0 < train + val + test <= count:
        raise InputError(
            f"The file has {count:,} inputs, and {train + val + test:,} are asked for; change --n, "
            "--n-val or --n-test."
        )
    return Sizes(train=train, val=val, test=test)


@dataclass(frozen=True)
class Labelling:
    """One file being written to one store, by all the ranks together."""

    name: str
    recipe: Recipe
    ranks: Ranks
    solver: str
    threads: int | None
    progress: Progress

    def write(
        self,
        given: GivenInputs,
        asked: dict[str, int],
        out: str | os.PathLike[str],
        overwrite: bool,
    ) -> None:
        ranks = self.ranks
        with ExitStack() as held, self.progress.noting_compilation(), threadpool_limits(1):
            destination = ranks.on_root(lambda: Destination(out, overwrite))
            drawn = ranks.on_root(
                lambda: plan(self.name, self.recipe, self.progress, None, self.solver)
            )
            inputs = ranks.on_all(lambda: given.open(drawn.x, held))
            sizes = ranks.on_all(lambda: _split_sizes(len(inputs), asked))
            path = ranks.on_root(lambda: self._prepare(destination, drawn, inputs, sizes, held))
            gaps = find_gaps(path, sizes, ranks, self.progress)
            labeller = ranks.on_all(lambda: Labeller(Store(path).metadata, self.solver))
            with self.progress.bar(self.name, sum(gap.missing for gap in gaps)) as bar:
                ranks.distribute(
                    gaps, lambda mine: self._fill(path, mine, labeller, inputs, sizes), bar.update
                )
            ranks.on_root(lambda: destination.finish(sizes))

    def _prepare(
        self,
        destination: Destination,
        drawn: Metadata,
        inputs: OpenInputs,
        sizes: Sizes,
        held: ExitStack,
    ) -> Path:
        labeller = Labeller(_laid_out(drawn, inputs), self.solver)
        metadata = self._measured(labeller, inputs, sizes)
        held.enter_context(destination.locked())
        is_continued = self._continues(destination, metadata, labeller)
        require_room(destination, metadata.bytes_on_disk(sizes), is_continued)
        if not is_continued:
            destination.begin(metadata)
        return destination.working

    def _continues(self, destination: Destination, metadata: Metadata, labeller: Labeller) -> bool:
        if (begun := destination.begun()) is None:
            return False
        other: str | None = "other data"
        if _identity(begun) == _identity(metadata):
            other = other_equation(
                self.recipe, destination, labeller.difference, labeller.tolerance
            )
        if other:
            require_replaceable(destination, other)
        return not other

    def _measured(self, labeller: Labeller, inputs: OpenInputs, sizes: Sizes) -> Metadata:
        """With its hash, its errors and its signal. Every input is checked before any is solved."""
        metadata, digest, count = labeller.metadata, xxhash.xxh3_128(), len(inputs)
        function, numbers = labeller.function, np.arange(count)
        for samples in np.split(numbers, range(function.batch, count, function.batch)):
            x = inputs.rows(samples, metadata.dtype)
            refuse_unless(np.isfinite(x).all(1), samples, "has a NaN or an infinity; remove it")
            function.check(x.astype(float), samples)
            digest.update(x.data)
        probes = np.unique(np.linspace(0, count - 1, min(PROBES, function.batch), dtype=int))
        x = inputs.rows(probes, metadata.dtype)
        y = metadata.y.to_orthonormal(labeller(x, probes)["y_clean"])
        if not y.any():
            raise InputError(
                "The solutions are zero, so there is nothing to learn; check the inputs."
            )
        weights = metadata.y.span.tiled(lambda field: field.space.weight)
        signal, l2_signal = (
            rounded(typical_norm(np.linalg.norm(z, axis=1))) for z in (y, y * weights)
        )
        errors = function.stored_errors(x.astype(float), probes, metadata.y)
        identity = [metadata.data_hash, inputs.grid, digest.hexdigest(), sizes.model_dump()]
        return metadata.but(
            origin=metadata.origin.model_copy(update={"errors": errors}),
            data_hash=fingerprint(identity),
            noise=recipe_noise(self.recipe, metadata.y, signal),
            signal=signal,
            l2_signal=None if l2_signal == signal else l2_signal,
        )

    def _fill(
        self, path: Path, gaps: Iterator[Gap], labeller: Labeller, inputs: OpenInputs, sizes: Sizes
    ) -> Generator[int, None, None]:
        starts = {
            "train": 0,
            "val": len(inputs) - sizes.test - sizes.val,
            "test": len(inputs) - sizes.test,
        }

        def make(split: str, samples: Array) -> dict[str, Array]:
            in_file = starts[split] + samples
            order = np.argsort(in_file)
            rows = labeller(inputs.rows(in_file[order], labeller.metadata.dtype), in_file[order])
            return {role: each[np.argsort(order)] for role, each in rows.items()}

        each = labeller.function.bytes_per_thread
        threads = (self.threads or self.ranks.affordable_threads(each)) if each else 1
        yield from fill(path, gaps, make, labeller.function.batch, threads)


def _laid_out(drawn: Metadata, inputs: OpenInputs) -> Metadata:
    """The recipe's metadata, for these inputs."""
    origin = Labelled(
        by=equation_of(drawn), file=inputs.path.name, given_grid=inputs.grid, errors={}
    )
    if inputs.grid is None:
        return drawn.but(origin=origin).with_block_length()
    x, y = (side.on_nodes(Nodal.of(side.box, inputs.grid)) for side in (drawn.x, drawn.y))
    return drawn.but(origin=origin, x=x, y=y).with_block_length()
