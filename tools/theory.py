"""The figures of docs/theory.md: `python tools/theory.py [FOLDER [NAME...]]`.

Fits that neither ship nor are in FOLDER are made. All of them take two hours of one core. Those of
built-in recipes then ship, in their `rates.jsonl`.
"""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import opbench
from opbench.convergence.series import AXES
from opbench.ranking.results import JOURNAL, SHIPPED_RATES, read_results
from opbench.recipes.files import BUILT_IN
from pages import DOCS, fill

PAGE = "theory.md"
VERDICTS = ["faster", "within the interval", "slower", "withheld"]
MINIMISER = "Against the samples, for the theorems' own estimator"
RECIPES = ["darcy", "darcy-smooth", "obstacle", "obstacle-1d", "regression", "singular-values"]
VARIANTS = {
    "ball": ("darcy", {"set": {"measure.law": "ball"}}),
    "hoelder": ("obstacle", {"n": 100, "tolerance": 1e-2, "set": {"output.hoelder": 0.5}}),
}


def ship(name, folder):
    path = BUILT_IN / name / SHIPPED_RATES
    results = [*read_results(path), *read_results(folder / JOURNAL, print)]
    if lines := sorted({result.as_shipped().line for result in results if result.score}):
        path.write_text("".join(lines))


def count_verdicts():
    """The page's first table, from the verdicts of all its others."""
    text = (DOCS / PAGE).read_text()
    rows = re.findall(
        rf"^\| ({'|'.join(AXES)}) \| (.+?) \|.* \| ([a-z ]+)(?:: \w+)? \|$", text, re.MULTILINE
    )
    counts = defaultdict(Counter)
    for study, what, verdict in rows:
        counts[MINIMISER if "framenet-erm" in what else AXES[study][0]][verdict] += 1
    table = [[kind, *(str(own[verdict]) for verdict in VERDICTS)] for kind, own in counts.items()]
    fill(PAGE, "verdicts", ["slopes", *VERDICTS], table)


def main(folder="rate-fits", *names):
    for name in names or [*RECIPES, *VARIANTS]:
        dataset, out = name, Path(folder, f"{name}-rates")
        if name in VARIANTS:
            recipe, keywords = VARIANTS[name]
            dataset = opbench.generate(recipe, out=Path(folder, f"{name}.zarr"), **keywords)
        command = f"opbench rates {Path(dataset).name}"
        rates = opbench.rates(dataset, out=out, resume=True, command=command)
        rates.draw(DOCS / "images" / f"{name}_rates.png")
        table = rates.table()
        fill(PAGE, name, table.header, table.rows)
        if name in RECIPES:
            ship(name, out)
    count_verdicts()


if __name__ == "__main__":
    main(*sys.argv[1:])
