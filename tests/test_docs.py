"""The examples in the README, the docs and examples/ run, and the generated pages are current."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import cards
import opbench
from opbench import baselines
from support import OPBENCH, PROJECT, cli, python, run

PAGES = [
    str(page.relative_to(PROJECT))
    for page in (PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md")))
    if re.search("```(bash|python)", page.read_text())
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, capsys):
    shutil.copytree(PROJECT / "examples", "examples")
    # Installing is tested by `make test-pip`, and by the environment that these tests run in.
    lines = [part.strip() for block in blocks(page, "bash") for part in re.split("&&|\n", block)]
    commands = [
        shlex.split(line, comments=True)
        for line in lines
        if line.startswith(("opbench", "mpiexec"))
    ]
    for words in commands:
        if words[0] == "mpiexec":
            at = words.index("opbench")
            out = run(*words[:at], *OPBENCH, *words[at + 1 :]).stdout
        else:
            status, out, error = cli(capsys, *words[1:])
            assert status == 0, error
        assert "failed" not in out
    code = "\n".join(blocks(page, "python"))
    assert commands or code
    python(code)


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("extending", "own_equation/reaction_diffusion.py"),
        ("extending", "own_equation/reaction_diffusion.toml"),
        ("systems", "systems/heat_sink.py"),
        ("systems", "systems/heat_sink.toml"),
        ("systems", "systems/stokes.py"),
        ("time", "time/kolmogorov.py"),
        ("time", "time/kolmogorov.toml"),
        ("time", "time/gray_scott.py"),
        ("time", "time/gray_scott.toml"),
        ("tutorials/generate", "cube.toml"),
        ("tutorials/compare", "my_model.py"),
    ],
)
def test_a_page_shows_the_file_that_is_tested(page, file):
    path = PROJECT / "examples" / file
    assert path.read_text() in blocks(f"docs/{page}.md", path.suffix[1:])


def test_the_baseline_that_the_docs_add_is_ranked(darcy, monkeypatch, tmp_path):
    Path("nearest.py").write_text(blocks("docs/extending.md", "py")[-1])
    monkeypatch.setattr(baselines, "__path__", [*baselines.__path__, str(tmp_path)])
    entry = baselines.Baseline("nearest", "the nearest neighbour")
    monkeypatch.setitem(baselines.BASELINES, "nearest", entry)
    board = opbench.leaderboard(darcy, baselines=["nearest", "mean"], sizes=500, progress=False)
    nearest, mean = (result.score.mse for result in board.results)
    assert nearest < mean / 4
    assert 'the nearest neighbour ("nearest")' in (board.folder / "methods.txt").read_text()


def test_the_table_of_theorems_names_code_and_tests_that_exist():
    pattern = r"\| (generators )?`(\S+)` \| `(\S+)`: (.+) \|"
    rows = re.findall(pattern, (PROJECT / "docs/mathematics.md").read_text())
    assert len(rows) > 30
    for in_generators, code, file, claim in rows:
        package = "generators/opbench_generators" if in_generators else "opbench"
        assert (PROJECT / package / code).is_file()
        assert f"def test_{claim.replace(' ', '_')}(" in (PROJECT / "tests" / file).read_text()


def test_the_reference_has_every_public_name():
    text = (PROJECT / "docs/api.md").read_text()
    assert set(re.findall(r"^::: opbench\.(\w+)$", text, re.MULTILINE)) == set(dir(opbench))


@pytest.mark.parametrize(
    ("example", "error"), [("mlp_on_coefficients", 0.02), ("fno_on_grids", 0.06)]
)
def test_a_training_example_learns(example, error):
    assert float(run(sys.executable, PROJECT / f"examples/{example}.py").stdout.split()[-1]) < error


@pytest.mark.parametrize(
    ("example", "arguments", "most"),
    [
        ("derivative_training", (128, 100), 0.15),
        ("residual_training", (8, 200), 0.02),
        ("posterior", (100, 200), 1.5),
    ],
)
def test_an_example_of_the_operator_ends_with_a_small_error(example, arguments, most):
    ran = run(sys.executable, PROJECT / f"examples/operator/{example}.py", *arguments)
    assert float(ran.stdout.split()[-1]) < most


def test_the_xarray_example_needs_no_opbench(darcy):
    example = PROJECT / "examples/xarray_alone.py"
    code = f"import sys; sys.modules['opbench'] = None; sys.argv[1:] = [{str(darcy)!r}]\n"
    value = float(python(code + example.read_text()).stdout.split()[-1])
    assert value == pytest.approx(
        opbench.load(darcy, n=1).at_points([[0.25, 0.5]]).y.item(), abs=1e-6
    )


def test_the_cards_are_what_the_recipes_and_results_give():
    for path, text in cards.pages().items():
        assert (PROJECT / path).read_text() == text, f"run tools/cards.py for {path}"


def test_links_lead_somewhere():
    for page in (*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert Path(page.parent, target).exists(), f"{page.name} links to {target}"
