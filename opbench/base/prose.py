"""Sentences for a paper, as plain text and as LaTeX. A string that is added to them stays text."""

from collections.abc import Iterable
from dataclasses import dataclass

from opbench.base import latex
from opbench.base.tables import printable


@dataclass(frozen=True)
class Prose:
    text: str = ""
    latex: str = ""
    cited: tuple[str, ...] = ()  # the keys of BibTeX entries

    def __add__(self, other: "Prose | str") -> "Prose":
        other = other if isinstance(other, Prose) else words(other)
        return Prose(self.text + other.text, self.latex + other.latex, self.cited + other.cited)

    def __radd__(self, other: str) -> "Prose":
        return words(other) + self


def words(text: str) -> Prose:
    return Prose(printable(text), latex.typeset(printable(text)))


def quoted(text: str) -> Prose:
    """A name or a formula, letter for letter."""
    return Prose(f'"{printable(text)}"', rf"\texttt{{{latex.escaped(printable(text))}}}")


def maths(source: str) -> Prose:
    """From LaTeX, which must be our own and never a user's."""
    from pylatexenc.latex2text import LatexNodes2Text

    text = LatexNodes2Text().latex_to_text(f"${source}$")
    return Prose(" ".join(text.split()), f"${source}$")


def number(value: float) -> str:
    """As a part of `maths`."""
    digits, _, exponent = f"{value or 0:.6g}".partition("e")  # never -0
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def citation(key: str) -> Prose:
    """With the space before it."""
    return Prose(f" [{key}]", rf"~\cite{{{key}}}", (key,))


def joined(parts: Iterable[Prose | str], separator: str = " ") -> Prose:
    whole = Prose()
    for part in parts:
        whole = whole + separator + part if whole.text else whole + part
    return whole


def listed(parts: Iterable[Prose | str]) -> Prose:
    """As a, b and c."""
    *others, last = parts
    return joined([joined(others, ", "), last], " and ")
