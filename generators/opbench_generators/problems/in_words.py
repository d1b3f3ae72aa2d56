"""How a paragraph of methods states a built-in problem."""

from typing import NamedTuple

from opbench.base.prose import Prose

SOURCE, FORCING = {"source": "f", "f": "f", "a": "a"}, {"forcing": "f"}


class InWords(NamedTuple):
    name: str
    formulas: tuple[str, ...]  # in LaTeX, as are the symbols
    symbols: dict[str, str]  # of the recipe's keys
    input: str = "a"  # the symbol of an input that has no name
    natural: Prose | str = "there is no flux"  # what holds on a wall that is given no values
    periodic: str = ""  # what else holds on the torus
    paper: str | None = None
