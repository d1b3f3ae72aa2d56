"""Text for LaTeX. Nothing in it is ever read as a command."""

import re
from typing import Any

ESCAPES: dict[str, Any] = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
ESCAPES |= {character: f"\\{character}" for character in "&%$#_{}"}
# At the start of a row, these would be read as options of the line break before it.
ESCAPES |= {character: f"{{{character}}}" for character in "[]*"}
# How our own numbers and symbols look once they are escaped, and how they are set.
MATHEMATICS = {
    r"\b(\d(?:\.\d+)?)e(?:\+|(-))(?=\d\d)0?(\d+)\b": r"$\1 \\times 10^{\2\3}$",
    r"\b([nx])\\textasciicircum\{\}-r\b": r"$\1^{-r}$",
    r"(?<=\d) x (?=\d)": r" $\\times$ ",
    r"\bsigma = ": r"$\\sigma$ = ",
    r"(?<=the size )sigma\b": r"$\\sigma$",
    r"\bn = ": "$n$ = ",
    r"\brelative L2\b": "relative $L^2$",
    r"\bY-norm\b": "$Y$-norm",
}


def escaped(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    text = text.translate(str.maketrans(ESCAPES))
    return str(unicode_to_latex(text, non_ascii_only=True, unknown_char_warning=False))


def typeset(text: str) -> str:
    """Escaped, and then with our own numbers and symbols set as mathematics."""
    text = escaped(text)
    for pattern, replacement in MATHEMATICS.items():
        text = re.sub(pattern, replacement, text)
    return text


def label(text: str) -> str:
    """A key for a cross-reference, from any text."""
    return "-".join(re.findall(r"[A-Za-z0-9.]+", text))
