"""Tables in the pages of the docs, and the measurements that they are written from."""

import json
import re
from pathlib import Path

PROJECT = Path(__file__).parent.parent
DOCS = PROJECT / "docs"


def measured():
    """What `benchmarks/run.py --save` has kept."""
    return json.loads((PROJECT / "benchmarks/measured.json").read_text())


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def fill(page, name, header, rows):
    """Replace the table that follows the comment `<!-- table: NAME -->` on a page of the docs."""
    path, marker = DOCS / page, f"<!-- table: {name} -->\n\n"
    table = marker + markdown(header, rows) + "\n"
    text, found = re.subn(re.escape(marker) + r"(\|.*\n)*\n?", lambda _: table, path.read_text())
    if found != 1:
        raise LookupError(f"{page} needs one {marker}")
    path.write_text(text.rstrip("\n") + "\n")
