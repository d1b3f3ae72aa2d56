"""The figures of docs/theory.md: `python tools/theory.py [FOLDER]`.

Fits that neither ship nor are in FOLDER are made, which takes an hour of one core for all of them.
Those of built-in recipes then ship, in their `rates.jsonl`.
"""

import sys
from pathlib import Path

import opbench
from opbench.ranking.results import JOURNAL, SHIPPED_RATES, read_results
from opbench.recipes.files import BUILT_IN
from pages import DOCS, fill

RECIPES = ["darcy", "darcy-smooth", "obstacle", "obstacle-1d", "regression", "singular-values"]
VARIANTS = {
    "ball": ("darcy", {"set": {"measure.law": "ball"}}),
    "hoelder": ("obstacle", {"n": 100, "tolerance": 1e-2, "set": {"output.hoelder": 0.5}}),
}


def ship(name, folder):
    path = BUILT_IN / name / SHIPPED_RATES
    results = [*read_results(path), *read_results(folder / JOURNAL, print)]
    if lines := sorted({result.line for result in results if result.score}):
        path.write_text("".join(lines))


def main(folder="rate-fits"):
    datasets = {name: name for name in RECIPES}
    for name, (recipe, keywords) in VARIANTS.items():
        datasets[name] = opbench.generate(recipe, out=Path(folder, f"{name}.zarr"), **keywords)
    for name, dataset in datasets.items():
        out, command = Path(folder, f"{name}-rates"), f"opbench rates {Path(dataset).name}"
        rates = opbench.rates(dataset, out=out, resume=True, command=command)
        rates.draw(DOCS / "images" / f"{name}_rates.png")
        table = rates.table()
        fill("theory.md", name, table.header, table.rows)
        if name in RECIPES:
            ship(name, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
