"""`opbench.verify`: check every block of a store, and solve some of its samples again."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from opbench.base.progress import SILENT, Progress
from opbench.errors import IncompleteError
from opbench.store import SPLITS, Metadata, Store, chunks, writer
from opbench.values import Natural, checked
from opbench_generators.function.stored import equation_of
from opbench_generators.operators import operator_class
from opbench_generators.operators.samples import difference
from opbench_generators.problems import is_known, make_problem
from opbench_generators.run.blocks import Gap, survey
from opbench_generators.run.label import Labeller
from opbench_generators.run.resuming import Difference
from opbench_generators.solvers import check_name


@dataclass(frozen=True)
class Verdict:
    """True if the store is sound."""

    findings: list[str]
    checks: list[str]
    remedy: str
    conclusion: str  # if nothing was found

    def __bool__(self) -> bool:
        return not self.findings

    def __str__(self) -> str:
        return "\n".join([*self.checks, *(self.findings or [self.conclusion])])


def verify(
    store: str | os.PathLike[str],
    *,
    samples: int = 4,
    solver: str | None = None,
    progress: bool = True,
) -> Verdict:
    """Check every digest, and solve `samples` samples of each split again.

    The solver is dolfinx where that is installed, since it shares no solving code with the default.
    """
    opened, count = Store(store), checked(Natural, "samples", samples)
    metadata, origin = opened.metadata, opened.metadata.origin
    if solver:
        check_name(solver)
    total = sum(metadata.sizes[split] for split in SPLITS)
    if not total:
        raise IncompleteError(f"{store} is unfinished; run the command that began it again.")
    check = _check(metadata, solver) if count and is_known(origin.problem) else None

    findings = list(_damaged_layout(opened))
    intact: dict[str, list[Gap]] = {split: [] for split in SPLITS}
    with Progress(progress).bar("checking", total, delay=2) as bar:
        for gap in survey(opened, metadata.sizes):
            if gap.missing:
                findings.append(f"Damaged: {opened.samples_of(gap.split, gap.block)}")
            else:
                intact[gap.split].append(gap)
            bar.update(gap.wanted)
    checks = [f"Checked the digests of {total:,} samples."]
    remedy = f"{store} has damaged parts; {opened.remedy}."
    conclusion = "The store is sound."

    if origin.problem and not is_known(origin.problem):
        checks.append("Nothing was solved again: a store cannot make opbench run a problem's file.")
        conclusion = "The samples are as they were written. Their labels were not checked."
    elif check:
        with threadpool_limits(1):
            differences = {
                f"{split} sample {number}": check.difference(opened, split, number)
                for split, number in _chosen(intact, count, metadata.block_length)
            }
        wrong = {name: d for name, d in differences.items() if not d <= check.tolerance}
        findings += [
            f"Wrong: {name} differs from a new solve by {d:.1e}" for name, d in wrong.items()
        ]
        checks.append(
            f"Solved {len(differences)} samples again with {check.solver}: the largest relative "
            f"difference is {max(differences.values(), default=0):.1e}."
        )
        if wrong:
            remedy = f"{store} does not match its recipe; generate it again with --overwrite."
    return Verdict(findings, checks, remedy, conclusion)


class _Check(NamedTuple):
    solver: str
    difference: Difference
    tolerance: float


def _check(metadata: Metadata, asked: str | None) -> _Check:
    origin, resolved = metadata.origin, equation_of(metadata).resolved
    kind, problem = operator_class(resolved), make_problem(resolved.problem, resolved.dim)
    solver = kind.choose_solver(problem, resolved.dim, asked or kind.checking_solver(), SILENT)
    with threadpool_limits(1):
        if origin.can_be_drawn_again:
            return _Check(solver, partial(difference, kind(resolved, solver)), resolved.tolerance)
        labeller = Labeller(metadata, solver)
    return _Check(solver, labeller.difference, labeller.tolerance)


def _chosen(intact: dict[str, list[Gap]], count: int, length: int) -> Iterator[tuple[str, int]]:
    """Up to `count` samples of each split, at random among its intact blocks."""
    random = np.random.default_rng(0)
    for split, gaps in intact.items():
        blocks = [gaps[k] for k in random.integers(len(gaps), size=count)] if gaps else []
        numbers = {gap.block * length + int(random.integers(gap.wanted)) for gap in blocks}
        yield from ((split, number) for number in sorted(numbers))


def _damaged_layout(store: Store) -> Iterator[str]:
    """The files that opbench does not need, and that xarray does."""
    for split in SPLITS:
        modes = writer.describe_modes(store.metadata.of_split(split))
        for name in (*store.metadata.arrays(split), *modes):
            try:
                json.loads(store.fetch(f"{split}/{name}/zarr.json"))
            except ValueError:
                yield f"Damaged: the description of {split}/{name}"
        for name, (_, values) in modes.items():
            content = store.fetch(chunks.chunk_key(f"{split}/{name}", 0, values.ndim - 1))
            stored = chunks.decode(content, values.shape, values.dtype.str)
            if stored is None or not np.allclose(stored, values, rtol=1e-9, atol=0):
                yield f"Damaged: {split}/{name}"
