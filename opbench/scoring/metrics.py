"""The figures of a score beyond its two errors. A new one is a function and an entry in METRICS."""

from collections.abc import Callable
from typing import Any

from opbench.scoring import frames, obstacle
from opbench.scoring.comparison import Comparison, relative


def sobolev_errors(comparison: Comparison) -> dict[str, float]:
    errors, norms = comparison.errors, comparison.scorer.norms
    pairs = {
        "relative_h1": (errors.h1, norms.h1),
        "relative_h1_usual": (errors.usual_h1, norms.usual_h1),
    }
    return {
        name: float(relative(error, norm).mean())
        for name, (error, norm) in pairs.items()
        if error is not None and norm is not None
    }


# Each gives some of the attributes of a Score, or none where it does not apply.
METRICS: list[Callable[[Comparison], dict[str, Any]]] = [
    sobolev_errors,
    obstacle.metrics,
    frames.metrics,
]
