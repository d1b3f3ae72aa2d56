"""From sample numbers to samples: draw, solve, and add noise."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from opbench.errors import OpbenchError, SolveError
from opbench.store import Metadata, Store
from opbench.values import Array
from opbench_generators.operators.base import SolutionOperator, UnsolvedError

PROBE = "probe"


@contextmanager
def naming(split: str, samples: Array) -> Iterator[None]:
    """Say which of these samples could not be solved."""
    try:
        yield
    except UnsolvedError as error:
        remedy = "check that the equation has a solution, or try a smaller measure.radius"
        # The probes are solved by the default solver, whichever is asked for.
        if error.other_solver and split != PROBE:
            remedy += f" or --solver {error.other_solver}"
        raise SolveError(
            f"The {error.solver} solver did not converge for {split} sample "
            f"{samples[error.position]}; {remedy}."
        ) from None
    except OpbenchError as error:
        error.args = (re.sub("^Sample", f"{split.title()} sample", str(error)),)
        raise


def clean_samples(
    operator: SolutionOperator, seed: int, split: str, samples: Array
) -> dict[str, Array]:
    """The rows of the numbered samples by role, in the precision of their store."""
    x = operator.resolved.draw(seed, split, samples)
    with naming(split, samples):
        x = operator.warmed(x, samples)
        solution = operator.of_samples(x, samples)
    rows = {"x": operator.as_stored(x), "y_clean": solution.y, "y_field": solution.nodal}
    dtype = operator.resolved.dtype
    return {role: each.astype(dtype, copy=False) for role, each in rows.items() if each is not None}


def draw_samples(
    operator: SolutionOperator, metadata: Metadata, split: str, samples: Array
) -> dict[str, Array]:
    """The same, with the recipe's noise where a store keeps it."""
    seed = metadata.seed_of(split)
    rows = clean_samples(operator, seed, split, samples)
    if metadata.stores_noise(split):
        rows["y_noisy"] = metadata.noise.observe(rows["y_clean"], metadata.y, seed, split, samples)
    return rows


def difference(operator: SolutionOperator, store: Store, split: str, number: int) -> float:
    """The largest relative difference, over a stored sample's arrays, from one made anew."""
    samples, metadata, ratios = np.array([number]), store.metadata, []
    for name, fresh in metadata.as_arrays(
        split, draw_samples(operator, metadata, split, samples)
    ).items():
        distance = np.linalg.norm(store.read(split, name, samples) - fresh)
        ratios.append(distance / (np.linalg.norm(fresh) or 1))
    return float(np.max(ratios))
