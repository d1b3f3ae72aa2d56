"""Write the dataset cards: `python tools/cards.py [RECIPE...]`, from the project's root.

The named recipes' samples are drawn again first. The times are those that
`benchmarks/run.py --save recipes` measured.
"""

import sys
from pathlib import Path

import opbench
from opbench.access.describe import info_text
from opbench.base.limits import readable
from opbench.ranking import board_tables
from opbench.recipes import built_in
from opbench.recipes.files import BUILT_IN
from pages import markdown, measured
from ship_results import shipped_board, shipped_rollouts, usual_setting

FOLDER = Path("docs/datasets")
GENERATED = "<!-- Written by tools/cards.py. Do not edit. -->"


def best_baseline(*boards):
    """The least mean relative L2 error that any shipped baseline reaches."""
    return min(result.score.relative_l2 for board in boards for result in board.results)


def _tables(board):
    """That of the usual setting, and those of the largest size if they are others."""
    usual = usual_setting(board)
    others = [setting for setting in board.headline if setting not in usual.standings]
    return [*board_tables.tables(usual), *(board_tables.table(board, own) for own in others)]


def card(name, figures):
    board = shipped_board(name)
    metadata, sizes = board.metadata, board.metadata.sizes
    seconds = figures["ms"] * (sizes.train + sizes.val + sizes.test) / 1e3
    # A closed-form map has no tolerance, only the rounding of what is stored.
    resolved = metadata.origin.resolved
    what, error = (
        ("tolerance", resolved.tolerance)
        if resolved.is_discretised
        else ("label error", metadata.label_error)
    )
    rollouts = shipped_rollouts(name)
    margin = float(f"{best_baseline(board, rollouts) / error:.2g}")
    facts = [
        f"With its validation and test sets, {sizes.train:,} samples take {seconds:.1f} s of one "
        f"core and {readable(metadata.bytes_on_disk(sizes))} of disk.",
        f"The least relative L2 error of any baseline here is {margin:,.10g} times the {what}.",
    ]
    if "contrast" in figures:
        facts.append(f"The median contrast, max a over min a, is {figures['contrast']:g}.")
    parts = [
        f"# {name}\n\n{GENERATED}\n",
        (BUILT_IN / name / "about.md").read_text(),
        f"![Samples of {name}](../images/{name}.jpg)\n",
        f"```text\n{info_text(name)}\n```\n",
        "\n".join(f"- {fact}" for fact in facts) + "\n",
        "[Generating data](../generating.md) defines the measure and the two errors.\n",
        "## Baselines\n",
        *[board_tables.as_markdown(rollouts, level=3)] * bool(rollouts.results),
        *(table.as_markdown(level=3) for table in _tables(board)),
    ]
    return "\n".join(parts)


def index(recipes):
    lines = [
        f"# Datasets\n\n{GENERATED}\n",
        "Times are for a sample on one core. Ours include drawing, encoding, noise and writing.",
        "The dolfinx loop is `--solver dolfinx` on the same mesh, with only its solve timed.",
        "The [systems](../systems.md) have [loops of their own](../performance.md#systems), and",
        "equations in time are [compared with exponax](../performance.md#equations-in-time).",
        "Iterations are the most that conjugate gradients needed.",
        "[Performance](../performance.md) names the hardware, and compares each recipe with a",
        "specialist's script.\n",
    ]
    rows = []
    for name in built_in():
        metadata, figures = shipped_board(name).metadata, recipes[name]
        if "dolfinx_ms" in figures:
            figures["ratio"] = round(figures["dolfinx_ms"] / figures["ms"])
        keys = "ms", "dolfinx_ms", "ratio", "iterations"
        about = (
            f"[{name}]({name}.md)",
            metadata.origin.recipe.description,
            f"{metadata.label_error:.1e}",
        )
        rows.append((*about, *(f"{figures[key]:g}" if key in figures else "-" for key in keys)))
    header = ["recipe", "what it is", "label error", "ms", "dolfinx loop, ms", "speed-up"]
    return "\n".join([*lines, markdown([*header, "iterations"], rows)])


def pages():
    recipes = measured()["recipes"]
    cards = {FOLDER / f"{name}.md": card(name, recipes[name]) for name in built_in()}
    return cards | {FOLDER / "README.md": index(recipes)}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        opbench.plot(name, FOLDER.parent / "images" / f"{name}.jpg", samples=2)
    for path, text in pages().items():
        path.write_text(text)
