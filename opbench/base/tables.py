"""A table of text, as plain text, Markdown, LaTeX and HTML. Its cells stay text in each."""

import html
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

LATEX: dict[str, Any] = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
# At the start of a row, these would be read as options of the line break before it.
LATEX |= {character: f"{{{character}}}" for character in "[]*"}


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _latex(text: str) -> str:
    """Escaped, and then with our own numbers and symbols set as mathematics."""
    from pylatexenc.latexencode import unicode_to_latex

    text = text.translate(str.maketrans(LATEX))
    text = unicode_to_latex(text, non_ascii_only=True, unknown_char_warning=False)
    text = re.sub(r"\b(\d\.\d+)e(?:\+|(-))0?(\d+)\b", r"$\1 \\times 10^{\2\3}$", text)
    text = re.sub(r"\b([nx])\\textasciicircum\{\}-r\b", r"$\1^{-r}$", text)
    return text.replace("sigma = ", r"$\sigma$ = ")


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    marked: frozenset[int] = frozenset()  # rows that a page sets off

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
        title, header, rows, notes = self._escaped(_latex)
        head, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
        columns = "".join("l" if name in ("model", "what") else "r" for name in self.header)
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering",
            rf"\caption{{{title}.}}\smallskip",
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
