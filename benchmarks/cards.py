"""Write the dataset cards: `python benchmarks/cards.py [RECIPE...]`, from the project's root.

The named recipes are measured again first, which needs an idle core. The others keep their figures
in recipes.json.
"""

import json
import sys
from pathlib import Path

import opbench
from harness import HERE, generation, markdown, result, script
from opbench.limits import readable
from opbench.ranking import tables
from opbench.ranking.ship import shipped_board, usual_setting
from opbench.recipes import built_in
from opbench.recipes.files import BUILT_IN
from opbench.summary import info_text

MEASURED = HERE / "recipes.json"
FOLDER = Path("docs/datasets")
GENERATED = "<!-- Written by benchmarks/cards.py. Do not edit. -->"
NODES_TO_TIME = 2**25


def measure(name):
    resolved = shipped_board(name).metadata.resolved
    if resolved.mesh:
        n = min(16_384, NODES_TO_TIME // resolved.line.size**resolved.dim // 16 * 16)
        figures = {"ms": generation(name, n)["ms"], **result(script("time_recipe.py", name))}
    else:
        figures = {"ms": generation(name, 16_384)["ms"]}
    return {key: float(f"{value:.3g}") for key, value in figures.items() if value}


def best_baseline(board):
    """The least mean relative L2 error that any shipped baseline reaches."""
    return min(result.score.relative_l2 for result in board.results)


def card(name, measured):
    board = shipped_board(name)
    metadata, sizes = board.metadata, board.metadata.sizes
    seconds = measured["ms"] * (sizes.train + sizes.val + sizes.test) / 1e3
    # A closed-form map has no tolerance, only the rounding of what is stored.
    resolved = metadata.resolved
    what, error = (
        ("tolerance", resolved.tolerance)
        if resolved.mesh
        else ("label error", metadata.label_error)
    )
    margin = float(f"{best_baseline(board) / error:.2g}")
    facts = [
        f"With its validation and test sets, {sizes.train:,} samples take {seconds:.1f} s of one "
        f"core and {readable(metadata.bytes_on_disk(sizes))} of disk.",
        f"The least relative L2 error of any baseline here is {margin:,.10g} times the {what}.",
    ]
    if "contrast" in measured:
        facts.append(f"The median contrast, max a over min a, is {measured['contrast']:g}.")
    parts = [
        f"# {name}\n\n{GENERATED}\n",
        (BUILT_IN / name / "about.md").read_text(),
        f"![Samples of {name}](../images/{name}.jpg)\n",
        f"```text\n{info_text(name)}\n```\n",
        "\n".join(f"- {fact}" for fact in facts) + "\n",
        "[Generating data](../generating.md) defines the measure and the two errors.\n",
        "## Baselines\n",
        tables.as_markdown(usual_setting(board), level=3),
        tables.as_markdown(board, level=3),
    ]
    return "\n".join(parts)


def index(measured):
    lines = [
        f"# Datasets\n\n{GENERATED}\n",
        "Times are for a sample on one core. Ours include drawing, encoding, noise and writing.",
        "The dolfinx loop is `--solver dolfinx` on the same mesh, with only its solve timed.",
        "Iterations are the most that conjugate gradients needed.",
        "[Performance](../performance.md) names the hardware.\n",
    ]
    rows = []
    for name in built_in():
        metadata, figures = shipped_board(name).metadata, measured[name]
        if "dolfinx_ms" in figures:
            figures["ratio"] = round(figures["dolfinx_ms"] / figures["ms"])
        keys = "ms", "dolfinx_ms", "ratio", "iterations"
        about = f"[{name}]({name}.md)", metadata.recipe.description, f"{metadata.label_error:.1e}"
        rows.append((*about, *(f"{figures[key]:g}" if key in figures else "-" for key in keys)))
    header = ["recipe", "what it is", "label error", "ms", "dolfinx loop, ms", "speed-up"]
    return "\n".join([*lines, markdown([*header, "iterations"], rows)])


def pages():
    measured = json.loads(MEASURED.read_text())
    cards = {FOLDER / f"{name}.md": card(name, measured[name]) for name in built_in()}
    return cards | {FOLDER / "README.md": index(measured)}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        known = json.loads(MEASURED.read_text()) if MEASURED.exists() else {}
        MEASURED.write_text(
            json.dumps(known | {name: measure(name)}, indent=1, sort_keys=True) + "\n"
        )
        opbench.plot(name, FOLDER.parent / "images" / f"{name}.jpg", samples=2)
    for path, text in pages().items():
        path.write_text(text)
