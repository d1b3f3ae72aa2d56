"""The run loop: begin or continue a store, and fill it."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from opbench.base.limits import MAX_THREADS, require_memory
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Recipe, Resolved, read_recipe, recipe_name
from opbench.recipes.schema import flatten
from opbench.spaces.grid import Placement, asked_placement
from opbench.store import SPLITS, Metadata, Sizes, Store
from opbench.store.destination import Destination
from opbench.store.origin import Generated
from opbench.values import Count, checked
from opbench_generators.operators import choose_solver, make_operator, operator_class
from opbench_generators.operators.base import SolutionOperator
from opbench_generators.operators.samples import PROBE, clean_samples, difference, draw_samples
from opbench_generators.resolution.plan import plan
from opbench_generators.run.blocks import Gap, fill, find_gaps
from opbench_generators.run.given import GivenInputs
from opbench_generators.run.ranks import Ranks, launched_ranks
from opbench_generators.run.resuming import other_equation, require_replaceable, require_room
from opbench_generators.solvers import load_solver
from opbench_generators.solvers.base import SharedSolvers

SIZE_KEYS = "n", "n_val", "n_test"
HEADROOM = 2  # by default, the threads leave half of the memory free
Threads = Annotated[Count, Field(le=MAX_THREADS)]


def generate(
    recipe: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    inputs: str | os.PathLike[str] | None = None,
    x_key: str | None = None,
    centred: bool = False,
    endpoint: bool | None = None,
    solver: str | None = None,
    threads: int | None = None,
    ranks_per_sample: int = 1,
    overwrite: bool = False,
    progress: bool = True,
    set: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Path:
    """Make a dataset, or finish, extend or repair the one at `out`. Returns its path.

    Collective under MPI: every rank calls it with the same arguments, or it is refused.

    Args:
        recipe: A built-in recipe's name, or the path of a TOML file.
        out: Where to write. The default is NAME.zarr.
        inputs: A file of inputs to label, in place of drawing them. It holds coefficients, or the
            physical input on a grid. `n_val` and `n_test` take its last samples.
        x_key: The name of their array, where the file has several.
        centred: Their grid's points are at (k + 1/2)/N.
        endpoint: They are at k/(N - 1) if this is true, and at k/N if it is false.
        solver: "batched" or "dolfinx". Both give the same data. The default is batched,
            where it applies.
        threads: For each process. The default is its share of the cores.
        ranks_per_sample: Split each sample's mesh over this many ranks. Needs the dolfinx solver.
        overwrite: Replace the opbench store at `out`, once the new one is complete.
        progress: Report on stderr.
        set: Any recipe keys, as {"measure.radius": 0.1}.
        **keys: The command's other flags: n, n_val, n_test, seed, sigma, noise, noise_level, dim,
            smoothness, tolerance, cells and degree.
    """
    ranks = launched_ranks()
    changes = {**(set or {}), **keys}
    wanted = ranks.on_all(lambda: read_recipe(recipe, changes))
    shown = Progress(progress and ranks.rank == 0)
    chosen = ranks.on_all(lambda: choose_solver(wanted, solver, shown))
    threads = ranks.on_all(lambda: checked(Threads | None, "threads", threads))
    name = recipe_name(recipe)
    given = ranks.on_all(lambda: _given(inputs, x_key, asked_placement(centred, endpoint)))
    path = (f"{name}-{given.path.stem}.zarr" if given else f"{name}.zarr") if out is None else out
    per_sample = ranks.on_all(
        lambda: _ranks_per_sample(ranks_per_sample, wanted, given, chosen, ranks)
    )
    where = {"--out": os.path.abspath(os.path.expanduser(path)), "--overwrite": overwrite}
    how = {"--solver": chosen, "--ranks-per-sample": per_sample, "--inputs": given}
    ranks.require_same(flatten(wanted.model_dump()) | where | how)
    load_solver(chosen)

    def write(leaders: Ranks, shared: SharedSolvers | None = None) -> None:
        Run(name, wanted, leaders, chosen, threads, shown, shared).write(path, overwrite)

    if given:
        from opbench_generators.run.label import Labelling

        sizes = {key: getattr(wanted, key) for key in SIZE_KEYS if changes.get(key) is not None}
        Labelling(name, wanted, ranks, chosen, threads, shown).write(given, sizes, path, overwrite)
    elif per_sample == 1:
        write(ranks)
    else:
        from opbench_generators.run.groups import in_groups

        in_groups(per_sample, write)
    return Path(path).expanduser()


def _given(inputs: object, x_key: str | None, placement: Placement | None) -> GivenInputs | None:
    if inputs is None:
        if placement or x_key:
            raise InputError("x_key, centred and endpoint describe a file; give --inputs as well.")
        return None
    if not isinstance(inputs, str | os.PathLike):
        raise InputError("inputs is a file's path; save the array first, as by numpy.save.")
    return GivenInputs(Path(inputs), x_key, placement)


def _ranks_per_sample(
    asked: int, recipe: Recipe, given: GivenInputs | None, solver: str, ranks: Ranks
) -> int:
    count: int = checked(Count, "ranks_per_sample", asked)
    if count == 1:
        return count
    if given or not operator_class(recipe).can_split_samples:
        which = "Given inputs" if given else "This recipe's samples"
        raise InputError(f"{which} are solved whole; leave out --ranks-per-sample.")
    if solver != "dolfinx" or ranks.size % count:
        raise InputError(
            f"--ranks-per-sample {count} needs --solver dolfinx, and mpiexec with a multiple of "
            f"{count} ranks; this run has {ranks.size}."
        )
    return count


def _resolved(metadata: Metadata) -> Resolved:
    return metadata.origin.generated("Imported data cannot be extended.").resolved


@dataclass
class Run:
    """One recipe being written to one store, by all the ranks together."""

    name: str
    recipe: Recipe
    ranks: Ranks
    solver: str
    threads: int | None
    progress: Progress
    shared: SharedSolvers | None = None
    operator: SolutionOperator | None = field(default=None, init=False)

    def write(
        self, out: str | os.PathLike[str], overwrite: bool = False, sizes: Sizes | None = None
    ) -> None:
        ranks, asked = self.ranks, sizes or Sizes(**self.recipe.sizes)
        with ExitStack() as held, self.progress.noting_compilation(), threadpool_limits(1):
            destination = ranks.on_root(lambda: Destination(out, overwrite))
            path, target = ranks.on_root(lambda: self._prepare(destination, asked, held))
            self._fill(path, find_gaps(path, target, ranks, self.progress))
            ranks.on_root(lambda: destination.finish(target))

    def _prepare(
        self, destination: Destination, asked: Sizes, held: ExitStack
    ) -> tuple[Path, Sizes]:
        """Refuse what cannot work, and only then lock the store and make sure that it exists."""
        seen = destination.begun()
        begun = self._continued(destination, seen)
        metadata = begun or self._plan
        require_room(destination, metadata.bytes_on_disk(asked), is_continued=bool(begun))
        self._threads(metadata)
        held.enter_context(destination.locked())
        # One rank compiles for all, and a recipe that cannot be solved leaves no store behind.
        clean_samples(self._operator(metadata), 0, PROBE, np.arange(1))
        if (now := destination.begun()) != seen:  # another run wrote it before this one's lock
            begun = self._continued(destination, now)
        if begun is None:
            destination.begin(self._plan)
        finished = Store(destination.working).metadata.sizes
        sizes = {split: max(asked[split], finished[split]) for split in SPLITS}
        return destination.working, Sizes(**sizes)

    def _continued(self, destination: Destination, begun: Metadata | None) -> Metadata | None:
        if begun is None:
            return None
        other = self._other_recipe(begun) or other_equation(
            self.recipe, destination, self._difference, _resolved(begun).tolerance
        )
        if other:
            require_replaceable(destination, other)
        return None if other else begun

    def _other_recipe(self, begun: Metadata) -> str | None:
        if not isinstance(begun.origin, Generated):
            return "data that was not drawn from a recipe"
        recipe = begun.origin.recipe
        old, new = recipe.identity(), self.recipe.identity()
        keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        # A key that only one of them has may merely write out what the other leaves to be chosen.
        one_sided = recipe.physics().keys() ^ self.recipe.physics().keys()
        if not keys or (one_sided.issuperset(keys) and self._plan.data_hash == begun.data_hash):
            return None
        changes = (
            f"{k} is {old.get(k, 'unset')} there and {new.get(k, 'unset')} here" for k in keys
        )
        return f"another recipe ({', '.join(changes)})"

    def _difference(self, store: Store, split: str, number: int) -> float:
        return difference(self._operator(store.metadata), store, split, number)

    @cached_property
    def _plan(self) -> Metadata:
        return plan(self.name, self.recipe, self.progress, self.shared, self.solver)

    def _operator(self, metadata: Metadata) -> SolutionOperator:
        resolved = _resolved(metadata)
        if self.operator is None or self.operator.resolved != resolved:
            self.operator = make_operator(resolved, self.solver, self.shared)
        return self.operator

    def _threads(self, metadata: Metadata) -> int:
        resolved = _resolved(metadata)
        each = operator_class(resolved).memory_per_thread(resolved, self.shared)
        threads = self.threads or self.ranks.affordable_threads(HEADROOM * each)
        needed = each * threads * self.ranks.neighbours
        require_memory(needed, "This run", "use fewer threads, ranks or cells")
        return threads

    def _fill(self, path: Path, gaps: list[Gap]) -> None:
        idle = self.ranks.size - len(gaps)
        if gaps and idle > 0:
            workers = f"{self.ranks.size} {'groups of ranks' if self.shared else 'ranks'}"
            self.progress.say(
                f"With {len(gaps)} blocks to write, {idle} of the {workers} are idle."
            )

        def work(mine: Iterator[Gap]) -> Generator[int, None, None]:
            metadata = Store(path).metadata
            operator = self._operator(metadata)
            threads = self._threads(metadata) if operator.threaded else 1
            make = partial(draw_samples, operator, metadata)
            yield from fill(path, mine, make, operator.batch, threads)

        with self.progress.bar(self.name, sum(gap.missing for gap in gaps)) as bar:
            self.ranks.distribute(gaps, work, bar.update)
