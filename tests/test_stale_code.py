"""An edit to the user's code, or to ours, is never answered by what the old code gave."""

import json
import os
import re
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.ranking.identity import digest
from opbench.recipes import read_recipe
from opbench.recipes.resolved import fingerprint
from support import OPBENCH, PROJECT, SMALL, python, run, unprivileged

EQUATION = """
import opbench
from ufl import grad, inner
{top}
class E(opbench.Problem):
    def forms(self, u, v, fields, dx):
        {inside}
        return (inner(grad(u), grad(v)) + RATE * u * v) * dx, fields.source * v * dx
"""
RECIPE = 'dim = 1\ntolerance = 1e-3\nproblem = {kind = "eq.py:E", source = 100}\n'
QUIET = {"baselines": "none", "sizes": 10, "progress": False, "out": "board"}


def edit(path, text):
    """Within the same second, as far as bytecode can tell."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def equation(top="", inside=""):
    edit("own/eq.py", EQUATION.format(top=top, inside=inside))
    edit("own/r.toml", RECIPE)
    return "own/r.toml"


@pytest.mark.usefixtures("few_probes")
@pytest.mark.parametrize(
    ("top", "inside", "file"),
    [
        ("from constants import RATE", "", "own/constants.py"),
        ("", "from constants import RATE", "own/constants.py"),
        ("import importlib", "RATE = importlib.import_module('late').RATE", "own/late.py"),
        ("from physics.rates import RATE", "", "own/physics/rates.py"),
        ("import sys; sys.path.append('lib'); from far import RATE", "", "lib/far.py"),
        (
            "RATE = __import__('by' + 'name').RATE",
            "",
            "own/byname.py",
        ),
        ("RATE = float(open('rate.txt').read()[7:])", "", "rate.txt"),
    ],
)
def test_an_edit_to_what_an_equation_uses_gives_new_data_and_extends_no_store(top, inside, file):
    recipe = equation(top, inside)
    edit(file, "RATE = 50")
    opbench.generate(recipe, n=2, **SMALL)
    # The solution is the constant 100 / RATE.
    assert opbench.load(recipe, n=2).y[0, 0] == pytest.approx(2, rel=1e-3)
    edit(file, "RATE = 20")
    assert opbench.load(recipe, n=2).y[0, 0] == pytest.approx(5, rel=1e-3)
    with pytest.raises(opbench.InputError, match=r"another (recipe|equation)"):
        opbench.generate(recipe, n=4, **SMALL)
    assert len(opbench.load("r.zarr")) == 2


def test_an_edit_to_an_equations_data_file_labels_no_more_of_the_old_store(few_probes):
    recipe = equation("RATE = float(open('rate.txt').read())")
    edit("rate.txt", "50")
    np.save("mine.npy", opbench.load(recipe, n=2).x)
    label = partial(opbench.generate, recipe, inputs="mine.npy", progress=False)
    for _ in range(2):  # the second run goes on with the first one's store
        assert opbench.load(label()).y[0, 0] == pytest.approx(2, rel=1e-3)
    edit("rate.txt", "20")
    with pytest.raises(opbench.InputError, match="another equation"):
        label()
    assert opbench.load(label(overwrite=True)).y[0, 0] == pytest.approx(5, rel=1e-3)


def test_the_callers_own_import_of_a_helper_is_neither_used_nor_disturbed(monkeypatch, few_probes):
    recipe = equation("from held import RATE")
    edit("own/held.py", "RATE = 50")
    monkeypatch.syspath_prepend("own")
    held, path = __import__("held"), sys.path[:]
    edit("own/held.py", "RATE = 20")
    assert opbench.load(recipe, n=2).y[0, 0] == pytest.approx(5, rel=1e-3)
    assert (sys.modules.pop("held"), sys.path) == (held, path)


def test_a_store_keeps_the_text_of_its_equation_and_of_nothing_else(few_probes):
    recipe = equation("import sys; sys.path.append('lib'); import far; from near import RATE")
    for file in ("own/near.py", "own/unused.py", "lib/far.py"):
        edit(file, "RATE = 50")
    store = opbench.generate(recipe, n=2, **SMALL)
    kept = opbench.info(store)["problem_files"]
    assert kept == {"eq.py": Path("own/eq.py").read_text(), "near.py": "RATE = 50"}
    assert os.getcwd() not in Path(store, "zarr.json").read_text()


def test_an_equation_without_helpers_is_named_by_its_own_lines_wherever_it_lies():
    recipe = equation("RATE = 50")
    lines = Path("own/eq.py").read_text().splitlines()
    shutil.copytree("own", "moved")
    Path("moved/eq.py").write_bytes("\r\n".join(lines).encode())
    kinds = {read_recipe(each).problem.kind for each in (recipe, "moved/r.toml")}
    assert kinds == {f"E@{fingerprint(lines)}"}


def test_ranks_that_share_a_mesh_run_an_equation_with_a_helper():
    recipe = equation(inside="from constants import RATE")
    edit("own/constants.py", "RATE = 50")
    flags = [
        "--n",
        "2",
        "--n-val",
        "0",
        "--n-test",
        "0",
        "--solver",
        "dolfinx",
        "--ranks-per-sample",
        "2",
    ]
    run(*OPBENCH, "generate", recipe, *flags, ranks=2)
    assert opbench.load("r.zarr").y[0, 0] == pytest.approx(2, rel=1e-3)


MODEL = """
def fit(train):
    def predict(inputs):
        from net import SCALE
        return SCALE * train.y.mean(0, keepdims=True).repeat(len(inputs), 0)
    return predict
"""


def errors(board):
    return [round(result.score.relative_l2) for result in board.results]


def test_two_models_with_helpers_of_one_name_each_run_their_own(darcy):
    for folder, scale in ("a", 1), ("b", 3):
        edit(f"{folder}/model.py", MODEL)
        edit(f"{folder}/net.py", f"SCALE = {scale}")
    models = {"a": "a/model.py", "b": "b/model.py"}
    assert errors(opbench.leaderboard(darcy, models, **QUIET | {"sizes": [5, 9]})) == [0, 2, 0, 2]


def test_resuming_fits_again_after_an_edit_to_a_model_or_its_helper(darcy):
    def resumed():
        board = opbench.leaderboard(darcy, "model.py", resume=True, **QUIET)
        return *errors(board), Path("board/runs.jsonl").read_text().count('"model":')

    edit("model.py", MODEL)
    edit("net.py", "SCALE = 1")
    assert resumed() == resumed() == (0, 1)
    edit("net.py", "SCALE = 3")
    assert resumed() == (2, 2)
    edit("model.py", MODEL.replace("SCALE *", "2*SCALE*"))
    assert resumed() == (5, 3)


def test_a_functions_digest_follows_what_it_uses_and_not_the_rest_of_its_script():
    script = """
import functools, numpy as np
WIDTHS, table = [8, 8], np.zeros(5000)
class Net:
    def forward(self): return 1
@functools.cache
def helper(): return Net(), 2
def make(rate):
    def fit(train, steps=3): return helper(), WIDTHS, table, rate
    return fit
fit = make(0.4)
resume = False
"""

    def of(text):
        namespace = {"__name__": "script"}
        exec(text, namespace)
        return digest(namespace["fit"])

    assert of(script) == of("\n\n" + script.replace("resume = False", "resume = True"))
    edits = [("8]", "9]"), ("5000)", "5000); table[2500] = 1"), ("return 1", "return 5")]
    edits += [("(), 2", "(), 6"), ("=3", "=7"), ("0.4", "0.5")]
    assert len({of(script), *(of(script.replace(*change)) for change in edits)}) == 1 + len(edits)


def test_a_script_resumes_its_own_function_in_a_new_process(darcy):
    script = f"""
import opbench, torch
class Net(torch.nn.Linear): ...
history = []
def fit(train):
    history.append(Net(1, 1))
    return lambda inputs: train.y[:1].repeat(len(inputs), 0)
opbench.leaderboard({str(darcy)!r}, fit, baselines="mean", sizes=[5, 9], out="board", resume=%s)
"""
    assert [python(script % resume).stderr.count("repeat 0") for resume in (False, True)] == [4, 0]


def test_a_workdir_holds_only_the_files_of_the_fit_that_is_resumed(darcy):
    edit(
        "model.py",
        "import json\n"
        "def fit(train, k=1):\n"
        "    found = sorted(path.name for path in train.workdir.iterdir())\n"
        "    (train.workdir / f'k{k}').touch()\n"
        "    raise SystemExit(json.dumps(found))\n",
    )

    def found(**options):
        failure = opbench.leaderboard(darcy, "model.py", **options, **QUIET).results[0].failure
        return json.loads(failure.removeprefix("SystemExit: ").partition(" (see")[0])

    assert found() == found() == found(resume=True, model_args={"k": 2}) == []
    assert found(resume=True) == ["k1", "traceback.txt"]
    assert len(list(Path("board/work").glob("*/k*"))) == 3


def test_a_kernel_is_compiled_again_when_only_its_helper_changed_and_needs_no_cache():
    shutil.copytree(PROJECT / "generators/opbench_generators/solvers/batched", "kernels")
    Path("kernels/__init__.py").write_text("")
    Path("kernels/top.py").write_text(
        "from kernels.lanes import kernel\nfrom kernels.helper import value\n"
        "@kernel\ndef top(): return value()\n"
    )
    code = "from kernels.top import top; print(top(), len(top.stats.cache_hits))"
    said = []
    for value in (1, 1, 22):
        helper = f"from kernels.lanes import borrowing\nvalue = borrowing(lambda: {value})\n"
        Path("kernels/helper.py").write_text(helper)
        said.append(python(code).stdout.split())
    assert said == [["1", "0"], ["1", "1"], ["22", "0"]]

    shutil.rmtree("kernels/__pycache__")
    Path("kernels").chmod(0o555)
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path("kernels").absolute()))
    assert run(*unprivileged(), sys.executable, "-c", code, **nowhere).stdout == "22 0\n"


def test_dolfinx_needs_no_cache_folder():
    store = opbench.generate("darcy", n=1, dim=1, tolerance=1e-3, **SMALL)
    Path("home").mkdir(0o555)
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path("home").absolute()))
    assert "with dolfinx" in run(*unprivileged(), *OPBENCH, "verify", store, **nowhere).stdout


@pytest.mark.parametrize(
    "script",
    [
        "class A(torch.nn.Module):\n def forward(self): return N\nheld = torch.nn.Sequential(A())",
        "held = torch.nn.Linear(2, 2); held.bias.data[:] = N; held.weight.data[:] = 0",
        "held = torch.eye(3).to_sparse() * N, open(os.devnull, 'w')",
        "held = types.SimpleNamespace(after=lambda: N)",
        "held = np.vectorize(lambda x: N * x)",
        "held = np.random.default_rng(N)",
        "held = scipy.sparse.eye(3).tocsr() * N",
        "held = [int, float, [None, int, float][N]]",
        "class C(typing.NamedTuple):\n a: int\n def f(self): return N\nheld = C(0)",
        "class C:\n __slots__ = ['a']\nheld = C(); held.a = N",
        "def held(): ...\nheld.rate = N",
    ],
)
def test_a_digest_sees_inside_a_librarys_objects(script):
    def of(number):
        namespace = {"__name__": "script"}
        imports = "import os, types, typing, numpy as np, scipy.sparse, torch"
        text = re.sub(r"\bN\b", str(number), script)
        exec(f"{imports}\n{text}\ndef fit(): return held", namespace)
        return digest(namespace["fit"])

    assert of(1) == of(1) != of(2)


def test_resuming_sees_a_module_that_is_imported_by_a_computed_name(darcy):
    edit("model.py", MODEL.replace("from net import SCALE", "SCALE = __import__('n' + 'et').SCALE"))
    for scale in (1, 3):
        edit("net.py", f"SCALE = {scale}")
        assert errors(opbench.leaderboard(darcy, "model.py", resume=True, **QUIET)) == [scale - 1]


def test_resuming_sees_an_equation_that_changed_through_a_data_file(few_probes):
    recipe = equation("RATE = float(open('rate.txt').read())")
    for rate in (50, 20):
        edit("rate.txt", str(rate))
        zero = {"zero": lambda train: lambda inputs: 0 * train.y[:1].repeat(len(inputs), 0)}
        (result,) = opbench.leaderboard(recipe, zero, resume=True, **QUIET).results
        assert result.score.mse == pytest.approx((100 / rate) ** 2, rel=1e-2)


def test_any_member_of_an_equation_may_import_a_helper():
    recipe = equation("RATE = 50")
    member = "    input_floor = property(lambda self: __import__('floor').LEAST)"
    edit("own/eq.py", Path("own/eq.py").read_text() + member)
    edit("own/floor.py", "LEAST = 2")
    with pytest.raises(opbench.InputError, match="no room"):
        opbench.generate(recipe)


def test_a_script_and_its_model_file_share_a_module_until_it_is_edited(darcy):
    edit("config.py", "import enum\nMode = enum.Enum('Mode', 'A B')\nSCALE = 0")
    edit(
        "model.py",
        "import config\ndef fit(train, mode):\n"
        "    mean = config.SCALE * (mode == config.Mode.A) * train.y.mean(0, keepdims=True)\n"
        "    return lambda inputs: mean.repeat(len(inputs), 0)",
    )
    time.sleep(1.1)  # a process knows when it began only to the second
    script = f"""
import config, opbench, pathlib
def rank():
    options = dict(model_args={{"mode": config.Mode.A}}, resume=True, **{QUIET})
    (result,) = opbench.leaderboard({str(darcy)!r}, "model.py", **options).results
    print(result.failure or round(result.score.relative_l2))
for config.SCALE in (1, 3):
    rank()
pathlib.Path("config.py").write_text(pathlib.Path("config.py").read_text() + "\\n# edited")
rank()
"""
    first, second, third = python(script).stdout.splitlines()
    assert (first, second, "start Python again" in third) == ("0", "2", True)
