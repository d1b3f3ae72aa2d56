import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

import opbench
from opbench.recipes import built_in
from support import OPBENCH, cli, python, run


@pytest.fixture(autouse=True)
def _signal_handlers():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_generate_shows_progress_and_ends_with_lines_that_load_the_data():
    result = run(*OPBENCH, "generate", "darcy", "--n", "1e2", "--n-val", "1_0", "--n-test=5")
    assert re.search(r"115/115 \[.*<.* samples/s", result.stderr)
    for fact in ("darcy.zarr", "100 train, 10 val, 5 test", "MB", "e-07", "% of the signal"):
        assert fact in result.stdout
    clean, noisy = (eval(line) for line in re.findall(r"opbench\.load\(.*\)", result.stdout))
    assert (len(clean), clean.noise.sigma, noisy.noise.sigma) == (100, 0, 1e-3)
    assert os.listdir() == ["darcy.zarr"]


def test_the_first_run_says_that_it_is_compiling_and_the_second_does_not(tmp_path):
    command = [
        *OPBENCH,
        "generate",
        "darcy",
        "--n",
        "1",
        "--n-val",
        "0",
        "--n-test",
        "0",
        "--overwrite",
    ]
    said = [run(*command, NUMBA_CACHE_DIR=str(tmp_path / "compiled")).stderr for _ in range(2)]
    assert ["Compiling" in text for text in said] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("darcyy", "did you mean darcy"),
        ("absent.toml", "no recipe file"),
        ("darcy --set smothness=3", "did you mean measure.smoothness"),
        ("darcy --set radius=0.1", "did you mean measure.radius"),
        ("darcy --set problem.amin=1", "did you mean problem.a_min"),
        ("darcy --set radius", "KEY=VALUE"),
        ("darcy --n 0", "greater than 0"),
        ("darcy --n -5", "n cannot be"),
        ("darcy --n 1.5", "integer"),
        ("darcy --n 10,000", "no comma"),
        ("darcy --sigma -1e-3", "greater than or equal to 0"),
        ("darcy --sigma nan", "finite"),
        ("darcy --sigma inf", "finite"),
        ("darcy --sigma 1 --noise-level 1", "not both"),
        ("darcy --noise pointwise", "to load"),
        ("darcy --set measure.radius=0.3", "reach zero"),
        ("darcy --set measure.law=normal", "reach zero"),
        ("darcy --set input.offset=sin(2*pi*x)", "raise the offset"),
        ("darcy --set problem.source=1+sin(2*pi*x)", "has mean 1"),
        ("darcy --set problem.source=sin(2*pi*z)", "Unknown name 'z'"),
        ("darcy --n 1e9", "is free"),
        ("darcy --dim 4", "dim cannot be"),
        ("darcy --cells 2000", "nodes along an axis"),
        ("darcy --ranks-per-sample 2", "needs --solver dolfinx"),
        ("burgers --ranks-per-sample 2", "leave out --ranks-per-sample"),
        ("helmholtz --ranks-per-sample 2", "leave out --ranks-per-sample"),
        ("darcy --inputs a.npy --ranks-per-sample 2", "leave out --ranks-per-sample"),
        ("darcy --set input.modes=1e9", "input.modes cannot be"),
        ("darcy --set input.vanishing_moments=6", "does not apply"),
        ("darcy --threads 0", "threads cannot be"),
        ("darcy --solver petsc", "batched, dolfinx"),
        ("darcy --out s3://bucket/data", "local folders"),
        ("darcy --frobnicate", "Unrecognized"),
        ("obstacle --degree 2", "needs degree 1"),
        ("obstacle --set input.vanishing_moments=4", "greater than or equal to 5"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(capsys, arguments, cause):
    status, out, error = cli(capsys, "generate", *arguments.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert not os.listdir()


def test_a_run_too_large_for_the_memory_is_refused(capsys, monkeypatch):
    import psutil

    little = psutil.virtual_memory()._replace(available=10**7)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    status, _, error = cli(capsys, "generate", "obstacle")
    assert (status, os.listdir()) == (2, [])
    assert "of memory and 10.0 MB is free" in error


def test_the_dolfinx_solver_is_refused_where_it_is_not_installed():
    code = "import sys; sys.modules['dolfinx'] = None; from opbench.cli import main\n"
    result = python(code + "sys.exit(main('generate darcy --solver dolfinx'.split()))", check=False)
    assert (result.returncode, os.listdir()) == (2, [])
    assert "needs dolfinx, which is not installed" in result.stderr


@pytest.mark.parametrize("thing", ["out", "out/notes.txt", "out/zarr.json"])
def test_a_path_that_holds_something_else_is_never_replaced(capsys, thing):
    Path(thing).parent.mkdir(exist_ok=True)
    Path(thing).write_text("{}")
    status, _, error = cli(capsys, "generate", "darcy", "--out", "out", "--overwrite")
    assert (status, Path(thing).read_text(), os.listdir()) == (2, "{}", ["out"])
    assert "something other than an opbench store" in error


def test_list_names_every_recipe(capsys):
    assert [line.split()[0] for line in cli(capsys, "list")[1].splitlines()] == [*built_in()]


def test_info_describes_a_store_and_a_name_alike(capsys, darcy):
    stored, named = (json.loads(cli(capsys, "info", it, "--json")[1]) for it in (darcy, "darcy"))
    assert (stored["sizes"]["train"], named["sizes"]["train"]) == (1100, 10_000)
    assert stored["data_hash"] == named["data_hash"]
    assert (stored["proven_rate"], stored["solver"]) == (0.6, "batched")
    assert stored["noise_level"] == pytest.approx(0.03, abs=0.003)
    assert "n^-0.6 for sparse" in cli(capsys, "info", darcy)[1]


def test_a_store_named_like_a_recipe_is_not_taken_for_it(darcy):
    shutil.copytree(darcy, "darcy")
    with pytest.raises(opbench.InputError, match="both a recipe and a store"):
        opbench.load("darcy")
    assert len(opbench.load("./darcy")) == len(opbench.load(Path("darcy"))) == 1100


def test_help_and_loading_import_nothing_heavy(darcy):
    heavy = "dolfinx mpi4py numba torch matplotlib scipy xarray"
    report = f"import sys; print([name for name in {heavy.split()} + %r if name in sys.modules])"
    assert (
        python("import opbench.cli; opbench.cli.make_parser();" + report % ["numpy"]).stdout
        == "[]\n"
    )
    loading = f"import opbench; opbench.load({str(darcy)!r}, sigma=1).on_grid(8)[0];"
    assert python(loading + report % ["zarr"]).stdout == "[]\n"


def test_a_refusal_is_one_line_to_the_end_of_its_process():
    result = run(*OPBENCH, "generate", "darcy", "--set", "measure.radius=50", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_a_plot_is_named_after_its_store(darcy_copy, capsys):
    assert cli(capsys, "plot", darcy_copy, "--samples", 1)[1] == "copy.png\n"
