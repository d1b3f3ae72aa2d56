"""The run loop: begin or continue a store, and fill it."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from opbench.errors import InputError
from opbench.limits import MAX_THREADS, require_disk, require_memory
from opbench.memory import available_memory
from opbench.recipes import Recipe, read_recipe, recipe_name
from opbench.recipes.schema import flatten
from opbench.store import SPLITS, Metadata, Sizes, Store
from opbench.store.destination import Destination
from opbench.values import Count, checked
from opbench_generators.blocks import Gap, fill, survey
from opbench_generators.maps import MAPS
from opbench_generators.plan import plan
from opbench_generators.problems import PROBLEMS, make_problem
from opbench_generators.progress import Progress
from opbench_generators.sampler import Sampler, make_sampler, memory_per_thread
from opbench_generators.solvers import default_solver, load_solver, require_solver
from opbench_generators.solvers.base import Split
from opbench_generators.team import Team, assemble_team

Threads = Annotated[Count, Field(le=MAX_THREADS)]


def generate(
    recipe: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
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
    team = assemble_team()
    wanted = team.each(lambda: read_recipe(recipe, {**(set or {}), **keys}))
    chosen = team.each(lambda: choose_solver(wanted, solver, Progress(progress and team.rank == 0)))
    name = recipe_name(recipe)
    path = f"{name}.zarr" if out is None else out
    ranks = team.each(lambda: _ranks_per_sample(ranks_per_sample, chosen, team))
    where = {"--out": os.path.abspath(os.path.expanduser(path)), "--overwrite": overwrite}
    how = {"--solver": chosen, "--ranks-per-sample": ranks}
    team.require_same(flatten(wanted.model_dump()) | where | how)
    team.each(lambda: require_solver(chosen))
    load_solver(chosen)

    def write(leaders: Team, split: Split | None = None) -> None:
        Run(name, wanted, leaders, chosen, threads, progress, split).write(path, overwrite)

    if ranks == 1:
        write(team)
    else:
        from opbench_generators.groups import in_groups

        in_groups(ranks, write)
    return Path(path).expanduser()


def _ranks_per_sample(asked: int, solver: str, team: Team) -> int:
    ranks: int = checked(Count, "ranks_per_sample", asked)
    if ranks > 1 and (solver != "dolfinx" or team.size % ranks):
        raise InputError(
            f"--ranks-per-sample {ranks} needs --solver dolfinx, and mpiexec with a multiple of "
            f"{ranks} ranks; this run has {team.size}."
        )
    return ranks


def choose_solver(recipe: Recipe, asked: str | None, progress: Progress) -> str:
    if recipe.problem.kind in MAPS:
        if asked not in (None, "batched"):
            raise InputError(f"{recipe.problem.kind} is in closed form; leave out --solver.")
        return "batched"
    problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    solver, reason = default_solver(problem, recipe.dim)
    if asked == "batched" and reason:
        raise InputError(
            f"The batched solver cannot run this form, since {reason}; use --solver dolfinx."
        )
    if asked is not None:
        return asked
    if reason:
        progress.say(
            f"Solving with {solver}: the batched solver cannot run this form, since {reason}."
        )
    return solver


class Run:
    def __init__(
        self,
        name: str,
        recipe: Recipe,
        team: Team,
        solver: str,
        threads: int | None = None,
        progress: bool = True,
        split: Split | None = None,
    ) -> None:
        self.split = split
        self.name, self.recipe, self.team, self.solver = name, recipe, team, solver
        self.threads = team.each(lambda: checked(Threads | None, "threads", threads))
        self.progress = Progress(progress and team.rank == 0)
        self.sampler: Sampler | None = None

    def write(
        self, out: str | os.PathLike[str], overwrite: bool = False, sizes: Sizes | None = None
    ) -> None:
        team, asked = self.team, sizes or Sizes(**self.recipe.sizes)
        with ExitStack() as held, self.progress.noting_compilation(), threadpool_limits(1):
            destination = team.lead(lambda: Destination(out, overwrite))
            path, target = team.lead(lambda: self._prepare(destination, asked, held))
            self._fill(path, self._find_gaps(path, target))
            team.lead(lambda: destination.finish(target))

    def _prepare(
        self, destination: Destination, asked: Sizes, held: ExitStack
    ) -> tuple[Path, Sizes]:
        """Refuse what cannot work, and only then lock the store and make sure that it exists."""
        begun = self._continued(destination)
        metadata = begun or self._plan
        chunks = destination.working.rglob("c.*[0-9]") if begun else ()
        written = sum(chunk.stat().st_size for chunk in chunks)
        require_disk(metadata.bytes_on_disk(asked) - written, destination.path)
        self._threads(metadata)
        held.enter_context(destination.locked())
        # One rank compiles for all, and a recipe that cannot be solved leaves no store behind.
        self._sampler(metadata).clean(0, "probe", np.arange(1))
        if self._continued(destination) is None:
            destination.begin(metadata.model_copy(update={"solver": self.solver}))
        finished = Store(destination.working).metadata.sizes
        sizes = {split: max(asked[split], finished[split]) for split in SPLITS}
        return destination.working, Sizes(**sizes)

    def _continued(self, destination: Destination) -> Metadata | None:
        begun = destination.begun()
        other = begun and (self._other_recipe(begun) or self._other_equation(destination))
        if not other:
            return begun
        if destination.replacing:
            return None
        raise InputError(
            f"{destination.shown} holds {other}; choose another --out, or pass --overwrite."
        )

    def _other_recipe(self, begun: Metadata) -> str | None:
        if begun.recipe is None:
            return "imported data"
        old, new = begun.recipe.identity(), self.recipe.identity()
        keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        # A key that only one of them has may merely write out what the other leaves to be chosen.
        one_sided = begun.recipe.physics().keys() ^ self.recipe.physics().keys()
        if not keys or (one_sided.issuperset(keys) and self._plan.data_hash == begun.data_hash):
            return None
        changes = (
            f"{k} is {old.get(k, 'unset')} there and {new.get(k, 'unset')} here" for k in keys
        )
        return f"another recipe ({', '.join(changes)})"

    def _other_equation(self, destination: Destination) -> str | None:
        """A user's equation may depend on more than its code, so one sample is solved again."""
        if self.recipe.problem.kind in PROBLEMS | MAPS:
            return None
        store = Store(destination.working)
        split = next((split for split in SPLITS if store.intact(split, 0)), None)
        if split is None:
            return None
        sampler = self._sampler(store.metadata)
        difference = sampler.difference(store, split, 0)
        if difference <= sampler.resolved.tolerance:
            return None
        return f"solutions of another equation ({split} sample 0 now differs by {difference:.1e})"

    @cached_property
    def _plan(self) -> Metadata:
        return plan(self.name, self.recipe, self.progress, self.split)

    def _sampler(self, metadata: Metadata) -> Sampler:
        assert metadata.resolved
        if self.sampler is None or self.sampler.resolved.data_hash != metadata.resolved.data_hash:
            self.sampler = make_sampler(metadata.resolved, self.solver, self.split)
        return self.sampler

    def _threads(self, metadata: Metadata) -> int:
        assert metadata.resolved
        each = memory_per_thread(metadata.resolved, self.split) * self.team.neighbours
        affordable = available_memory() // (2 * each)
        threads: int = self.threads or max(1, min(self.team.cores, affordable))
        require_memory(each * threads, "This run", "use fewer threads, ranks or cells")
        return threads

    def _find_gaps(self, path: Path, sizes: Sizes) -> list[Gap]:
        team, found = self.team, []

        def check() -> Generator[int, None, None]:
            for gap in survey(Store(path), sizes, team.rank, team.size):
                if gap.missing:
                    found.append(gap)
                yield gap.wanted

        total = sum(sizes[split] for split in SPLITS)
        with self.progress.bar("checking", total, delay=2) as bar:
            team.share(check(), bar.update)
        # The short blocks go last, to even out the end.
        return sorted(team.pool(found), key=lambda gap: (-gap.missing, gap.block))

    def _fill(self, path: Path, gaps: list[Gap]) -> None:
        idle = self.team.size - len(gaps)
        if not gaps:
            self.progress.say("Every sample is already there, and intact.")
        elif idle > 0:
            workers = f"{self.team.size} {'groups of ranks' if self.split else 'ranks'}"
            self.progress.say(
                f"With {len(gaps)} blocks to write, {idle} of the {workers} are idle."
            )

        def work(mine: Iterator[Gap]) -> Generator[int, None, None]:
            metadata = Store(path).metadata
            sampler = self._sampler(metadata)
            threads = self._threads(metadata) if sampler.threaded else 1
            yield from fill(path, mine, sampler, threads)

        with self.progress.bar(self.name, sum(gap.missing for gap in gaps)) as bar:
            self.team.distribute(gaps, work, bar.update)
