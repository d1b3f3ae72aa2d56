"""Datasets for operator learning, with a stated sampling law, label error and noise.

The names below are imported on first use, which keeps `import opbench` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opbench.access.describe import info as info
    from opbench.access.load import load as load
    from opbench.access.operator import operator as operator
    from opbench.access.stream import stream as stream
    from opbench.convergence import rates as rates
    from opbench.display.samples import plot as plot
    from opbench.errors import DamageError as DamageError
    from opbench.errors import IncompleteError as IncompleteError
    from opbench.errors import InputError as InputError
    from opbench.errors import OpbenchError as OpbenchError
    from opbench.errors import SolveError as SolveError
    from opbench.exchange.card import card as card
    from opbench.exchange.exporting import export as export
    from opbench.importing import import_fields as import_fields
    from opbench.loader import Dataset as Dataset
    from opbench.loader.obstacle import project as project
    from opbench.ranking.leaderboard import leaderboard as leaderboard
    from opbench.scoring import score as score
    from opbench_generators.function.operator import Operator as Operator
    from opbench_generators.problems import Evolution as Evolution
    from opbench_generators.problems import Problem as Problem
    from opbench_generators.problems import Unknown as Unknown
    from opbench_generators.run.generate import generate as generate
    from opbench_generators.run.verify import verify as verify

__version__ = "0.3.0"

_HOMES = {
    "project": "opbench.loader.obstacle",
    "rates": "opbench.convergence",
    "DamageError": "opbench.errors",
    "IncompleteError": "opbench.errors",
    "InputError": "opbench.errors",
    "OpbenchError": "opbench.errors",
    "SolveError": "opbench.errors",
    "card": "opbench.exchange.card",
    "export": "opbench.exchange.exporting",
    "import_fields": "opbench.importing",
    "Dataset": "opbench.loader",
    "load": "opbench.access.load",
    "operator": "opbench.access.operator",
    "Operator": "opbench_generators.function.operator",
    "plot": "opbench.display.samples",
    "leaderboard": "opbench.ranking.leaderboard",
    "score": "opbench.scoring",
    "stream": "opbench.access.stream",
    "info": "opbench.access.describe",
    "Problem": "opbench_generators.problems",
    "Evolution": "opbench_generators.problems",
    "Unknown": "opbench_generators.problems",
    "generate": "opbench_generators.run.generate",
    "verify": "opbench_generators.run.verify",
}
_MODULES = ("baselines", "cache", "nn")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"opbench.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'opbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
