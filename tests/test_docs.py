"""The examples in the README, the docs and examples/ run, and the generated pages are current."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import cards
import opbench
from support import OPBENCH, PROJECT, python, run

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("generating", "loading", "exchange", "comparing", "baselines", "extending")
    ),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page):
    shutil.copytree(PROJECT / "examples", "examples")
    # Installing is tested by `make test-pip`, and by the environment that these tests run in.
    lines = [part.strip() for block in blocks(page, "bash") for part in re.split("&&|\n", block)]
    commands = [
        shlex.split(line, comments=True)
        for line in lines
        if line.startswith(("opbench", "mpiexec"))
    ]
    for words in commands:
        at = words.index("opbench")
        assert "failed" not in run(*words[:at], *OPBENCH, *words[at + 1 :]).stdout
    code = "\n".join(blocks(page, "python"))
    assert commands or code
    python(code)


def test_the_tutorial_shows_the_files_that_are_tested():
    shown = blocks("docs/extending.md", "py") + blocks("docs/extending.md", "toml")
    assert all(
        path.read_text() in shown for path in (PROJECT / "examples/own_equation").glob("reaction*")
    )


@pytest.mark.parametrize(
    ("example", "error"), [("mlp_on_coefficients", 0.02), ("fno_on_grids", 0.06)]
)
def test_a_training_example_learns(example, error):
    assert float(run(sys.executable, PROJECT / f"examples/{example}.py").stdout.split()[-1]) < error


def test_the_xarray_example_needs_no_opbench(darcy):
    example = PROJECT / "examples/xarray_alone.py"
    code = f"import sys; sys.modules['opbench'] = None; sys.argv[1:] = [{str(darcy)!r}]\n"
    value = float(python(code + example.read_text()).stdout.split()[-1])
    assert value == pytest.approx(
        opbench.load(darcy, n=1).at_points([[0.25, 0.5]]).y.item(), abs=1e-6
    )


def test_the_cards_are_what_the_recipes_and_results_give():
    for path, text in cards.pages().items():
        assert (PROJECT / path).read_text() == text, f"run benchmarks/cards.py for {path}"


def test_links_lead_somewhere():
    for page in (PROJECT / "README.md", *(PROJECT / "docs").rglob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert Path(page.parent, target).exists(), f"{page.name} links to {target}"
