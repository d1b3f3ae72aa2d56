"""A table of text, as plain text, Markdown, LaTeX and HTML. Its cells stay text in each."""

import html
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from opbench.base import latex

MARK = r"$^\dagger$"
MARKED = rf"{MARK}Entered by the authors. The other rows are baselines of opbench."
BEST = "Bold marks the least error in a column."


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    marked: frozenset[int] = frozenset()  # the user's rows, which a page or a paper sets off
    best: frozenset[tuple[int, str]] = frozenset()  # the row and the column of each least error
    label: str = ""  # for a paper's cross-references

    def _escaped(
        self, escape: Callable[[str], str]
    ) -> tuple[str, list[str], list[list[str]], list[str]]:
        def each(texts: list[str]) -> list[str]:
            return [escape(printable(text)) for text in texts]

        rows = [*map(each, self.rows)]
        return escape(printable(self.title)), each(self.header), rows, each(self.notes)

    def as_text(self) -> str:
        title, header, rows, notes = self._escaped(str)
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
        return "\n".join([title, "", *lines, "", *notes])

    def as_markdown(self, level: int = 2) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]|#!~$])", r"\\\1", html.escape(text, quote=False))

        title, header, rows, notes = self._escaped(escape)
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n".join([f"{'#' * level} {title}", "", *lines, "", *notes, ""])

    def as_latex(self) -> str:
        title, header, rows, notes = self._escaped(latex.typeset)
        for row, name in self.best:
            column = self.header.index(name)
            rows[row][column] = rf"{{\bfseries\boldmath {rows[row][column]}}}"
        marked = self.marked if len(self.marked) < len(rows) else ()
        for row in marked:
            rows[row][self.header.index("model")] += MARK
        notes = [MARKED] * bool(marked) + [BEST] * bool(self.best) + notes
        head, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
        columns = "".join("l" if name in ("model", "what") else "r" for name in self.header)
        label = rf"\label{{tab:{latex.label(self.label)}}}" if self.label else ""
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering",
            rf"\caption{{{title}.}}{label}\smallskip",
            r"\small\setlength{\tabcolsep}{4pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            rf"\par\smallskip{{\footnotesize {' '.join(notes)}\par}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def as_html(self) -> str:
        title, header, rows, notes = self._escaped(html.escape)
        head = "".join(f"<th>{name}</th>" for name in header)
        body = ""
        for number, row in enumerate(rows):
            body += '<tr class="marked">' if number in self.marked else "<tr>"
            body += "".join(f"<td>{cell}</td>" for cell in row) + "</tr>"
        return f"<h2>{title}</h2><table><tr>{head}</tr>{body}</table><p>{'<br>'.join(notes)}</p>"


def facts_as_html(title: str, facts: Mapping[str, object]) -> str:
    """What a notebook shows of an object."""
    rows = (
        f'<tr><th style="text-align: left">{html.escape(name)}</th>'
        f'<td style="text-align: left">{html.escape(printable(str(fact)))}</td></tr>'
        for name, fact in facts.items()
    )
    return f"<b>{html.escape(printable(title))}</b><table>{''.join(rows)}</table>"
