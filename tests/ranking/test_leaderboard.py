import csv
import gc
import html.parser
import json
import os
import re
import types
from pathlib import Path

import numpy as np
import pytest

import opbench
import ship_results as ship
from opbench.access.describe import describe
from opbench.baselines import BASELINES, suited_to
from opbench.ranking import examples, report, suite
from opbench.ranking.results import SHIPPED, SHIPPED_RATES, SHIPPED_TASKS, shipped_results
from support import PROJECT, SMALL, cli, relative_errors

QUIET = {"baselines": "none", "progress": False, "out": "board"}
FIELD_NETWORKS = {"unet", "fno", "transolver"}  # they ship in the core suite's settings
MODEL = """
import numpy as np
def fit(train, scale=1):
    print("chatter")
    mean = scale * train.y.mean(0)
    return lambda inputs: np.tile(mean, (len(inputs),) + (1,) * mean.ndim)
"""


def mean(train):
    return lambda inputs: np.repeat(train.y.mean(0, keepdims=True), len(inputs), 0)


def reachable(root):
    """Every object that a model could get to from what it is handed."""
    seen, waiting = {}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(
            item, type | types.ModuleType | types.FunctionType
        ):
            seen[id(item)] = item
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return seen.values()


@pytest.mark.parametrize("grid", [None, 16])
@pytest.mark.parametrize("recipe", ["darcy", "obstacle"])
def test_a_model_is_handed_nothing_that_it_should_not_see(recipe, grid):
    store = opbench.generate(
        recipe,
        n=30,
        n_val=0,
        n_test=9,
        seed=987654,
        test_seed=876543,
        out="secret.zarr",
        progress=False,
    )
    handed = []

    def spy(train):
        handed.extend([train, *train.split(0.5), train.on_grid(8)])
        return lambda inputs: handed.append(inputs) or mean(train)(inputs)

    board = opbench.leaderboard(store, spy, sizes=20, sigma=0.01, train_grid=grid, **QUIET)
    assert board.results[0].score
    train, inputs = handed[0], handed[-1]
    assert (len(train), len(inputs), train.seed, train.device) == (20, 9, 0, "cpu")
    expected = opbench.load(store, n=20, sigma=0.01)
    np.testing.assert_array_equal(train.y, (expected.on_grid(grid) if grid else expected).y)
    assert not hasattr(inputs, "y")
    assert set(inputs[0]) == {"x"}

    secrets = [
        expected.y_clean,
        opbench.load(store, sigma=0.01).y[20:],
        opbench.load(store, "test").y,
    ]
    secrets += [expected.on_grid(size).y_clean for size in (8, 16, 128)] + [expected.x] * bool(grid)
    rows = [secret[0].ravel()[1:9].tobytes() for secret in secrets]
    for given in handed:
        assert not hasattr(given, "y_clean")
        assert not hasattr(given, "contact")
        for item in reachable(given):
            if isinstance(item, np.ndarray):
                assert not any(row in item.tobytes() for row in rows)
            elif isinstance(item, str | int):
                assert "secret.zarr" not in str(item)
                assert item not in (987654, 876543)


def test_each_repeat_redraws_the_data_the_noise_and_the_seed(darcy):
    seen = []

    def spy(train):
        seen.append((len(train), train.seed, train.x[0, 0], train.y[0, -1]))
        return mean(train)

    opbench.leaderboard(darcy, spy, sizes=[10, 20], sigma=0.1, repeats=2, **QUIET)
    assert [run[:2] for run in seen] == [(10, 0), (20, 0), (10, 1), (20, 1)]
    assert seen[0][2:] == seen[1][2:]
    assert all(
        abs(first - second) > 1e-4 for first, second in zip(seen[0][2:], seen[2][2:], strict=True)
    )


def test_the_command_ranks_a_model_file_among_the_shipped_baselines(capsys):
    Path("mine.py").write_text(MODEL)
    status, out, _ = cli(
        capsys,
        "leaderboard",
        "darcy",
        "--model",
        "mine.py:fit",
        "--sizes",
        "100,300",
        "--sigma",
        "0,1e-3",
    )
    assert status == 0
    assert "chatter" not in out
    assert "mean squared Y-norm error (MSE) at n = 300; noise white, sigma = 0.001 (3.2%" in out
    shipped = set(suited_to(describe("darcy"))) - FIELD_NETWORKS
    assert all(out.count(f" {name} ") >= 2 for name in ("mine", *shipped))
    assert "No result ships in this setting for fno, unet, transolver." in out
    assert "test sampling only" in out
    folder = Path("darcy-leaderboard")
    names = {f"leaderboard.{kind}" for kind in ("json", "csv", "md", "tex", "html")}
    names |= {f"error_vs_{axis}.{kind}" for axis in ("n", "sigma") for kind in ("png", "pdf")}
    assert names <= {path.name for path in folder.iterdir()}
    summary = (folder / "summary.tex").read_text()
    assert r"model & $\sigma$ = 0 & $\sigma$ = 0.001 \\" in summary
    for table in summary.split(r"\end{table}")[:2]:
        assert table.count(r"\times 10^{-") == 2 * (1 + len(shipped))
    assert {
        json.loads(line)["model"]
        for line in (folder / "runs.jsonl").read_text().split("\n")
        if line
    } == {"mine"}


def test_results_for_other_data_are_never_mixed_in():
    other = opbench.generate("darcy", n=100, n_val=0, n_test=1000, test_seed=1, progress=False)
    board = opbench.leaderboard(other, sizes=100, progress=False)
    assert sorted(result.model for result in board.results) == [
        "kernel-ridge",
        "mean",
        "polynomial-chaos",
        "ridge",
    ]
    assert all(result.command is None for result in board.results)


@pytest.mark.parametrize("recipe", ["darcy", "obstacle"])
def test_retraining_the_cheap_baselines_gives_their_shipped_results(recipe):
    cheap = [name for name in suited_to(describe(recipe)) if not BASELINES[name].needs]
    board = opbench.leaderboard(
        recipe, baselines=cheap, sizes=100, sigma=[0, 1e-3], refit=True, progress=False
    )
    shipped = {(r.model, r.setting, r.seed): r for r in shipped_results()}
    for result in board.results:
        twin = shipped[result.model, result.setting, result.seed]
        assert result.score.mse == pytest.approx(twin.score.mse, rel=0.01)
        assert (recipe == "obstacle") == (
            result.projected is not None and result.projected.mse < result.score.mse
        )


def test_every_baseline_ships_its_results_and_the_page_shows_them():
    for recipe in ("darcy", "obstacle"):
        results = ship.shipped_board(recipe).results
        have = {
            (r.model, r.setting.noise.sigma, r.setting.n)
            for r in results
            if r.command and r.versions
        }
        assert have >= {
            (name, sigma, n)
            for name in set(suited_to(describe(recipe))) - FIELD_NETWORKS
            for sigma in (0, 1e-3)
            for n in (100, 300, 1000, 3000, 10_000)
        }
    for recipe in suite.DATASETS:
        usual = ship.usual_setting(ship.shipped_board(recipe)).results
        assert {"unet", "fno"} <= {r.model for r in usual if r.budget_name == "standard"}
    for recipe in ("navier-stokes", "navier-stokes-fno", "allen-cahn", "kuramoto-sivashinsky"):
        errors = {r.model: r.score.relative_l2 for r in ship.shipped_rollouts(recipe).results}
        assert max(errors["unet"], errors["fno"]) < errors["persistence"]
    files = SHIPPED, SHIPPED_RATES, SHIPPED_TASKS
    assert {r.model for file in files for r in shipped_results(file)} == BASELINES.keys()
    assert (PROJECT / ship.PAGE).read_text() == ship.page(draw=False)


@pytest.mark.parametrize(
    ("recipe", "model", "floor"),
    [
        ("darcy-fno", "unet", 5.7e-3),
        ("darcy-fno", "fno", 2e-2),
        ("obstacle", "unet", 5e-3),
        ("darcy-lognormal", "unet", 5e-2),
        ("darcy-rough", "unet", 1.2e-2),
    ],
)
def test_the_shipped_networks_are_hard_to_beat(recipe, model, floor):
    results = ship.usual_setting(ship.shipped_board(recipe)).results
    assert max(result.score.relative_l2 for result in results if result.model == model) < floor


@pytest.mark.parametrize(("model", "floor"), [("framenet-repu", 8e-5), ("framenet-relu", 3.6e-4)])
def test_the_shipped_framenets_are_trained(model, floor):
    results = [r for r in ship.shipped_board("darcy").results if r.model == model]
    (largest,) = (r for r in results if r.setting.n == 10_000 and not r.setting.noise.sigma)
    assert largest.score.relative_l2 < floor


def test_the_core_suite_gives_one_table_for_a_paper(capsys, monkeypatch):
    monkeypatch.setattr(suite, "DATASETS", ("darcy", "obstacle"))
    Path("mine.py").write_text(MODEL)
    status, out, _ = cli(capsys, "leaderboard", "core", "--model", "mine.py")
    assert status == 0
    assert "mean relative L2 error at n = 1,000; no noise" in out
    rows = {line.split()[0]: line for line in out.splitlines() if "%, " in line}
    assert "standard  used" in rows["unet"]
    assert float(rows["mine"].split()[1]) == pytest.approx(float(rows["mean"].split()[1]), rel=0.01)
    for name in suite.DATASETS:
        assert f"{name} {describe(name).data_hash}" in Path("core-leaderboard/core.tex").read_text()
        assert Path("core-leaderboard", name, "leaderboard.html").exists()
    flat = csv.DictReader(Path("core-leaderboard/core.csv").read_text().splitlines())
    assert [row["dataset"] for row in flat if row["model"] == "mine"] == list(suite.DATASETS)
    with pytest.raises(opbench.InputError, match="one value for sizes"):
        opbench.leaderboard("core", sizes=[10, 20])


@pytest.mark.parametrize("recipe", ["darcy", "obstacle-1d"])
def test_the_page_marks_a_users_row_and_shows_its_extreme_samples_even_on_resuming(recipe):
    store = opbench.generate(recipe, n=10, n_val=0, n_test=9, progress=False)
    options = QUIET | {"baselines": "ridge", "resume": True}
    errors = opbench.leaderboard(store, {"mine": mean}, **options).results[0].score.relative_errors
    mine, _ = opbench.leaderboard(store, {"mine": mean}, **options).results
    with np.load(examples.path_of(Path("board"), mine)) as shown:
        assert shown["numbers"].tolist() == np.argsort(errors)[[0, 4, 8]].tolist()
        measured = relative_errors(shown["prediction"], shown["truth"])
        np.testing.assert_allclose(measured, shown["errors"], rtol=0.01)
    page = Path("board/leaderboard.html").read_text()
    assert set(re.findall(r'class="marked"><td>\d</td><td>(\w+)', page)) == {"mine"}
    assert re.findall(r'alt="([a-z ]+)"', page) == ["error vs cost", "examples"]


def test_a_crash_or_a_nan_is_a_failed_row_and_the_others_go_on(darcy):
    Path("broken.py").write_text("import no_such_module")
    models = {
        "crash": lambda train: 1 / 0,
        "exit": lambda train: exit(3),
        "nan": lambda train: lambda inputs: np.full((len(inputs), 835), np.nan),
        "file": "broken.py",
        "good": mean,
    }
    board = opbench.leaderboard(darcy, models, sizes=10, **QUIET)
    (entries,) = board.standings.values()
    assert [(entry.first.model, entry.rank) for entry in entries][:2] == [
        ("good", 1),
        ("crash", None),
    ]
    assert "Prediction 0 holds NaN" in str(board)
    assert str(board).count("failed ") == 8
    assert (
        "ZeroDivisionError" in Path("board/work/crash-n10-sigma0-repeat0/traceback.txt").read_text()
    )


def test_earlier_results_are_reused_only_with_resume_and_the_same_arguments(darcy):
    calls = []

    def counted(train, rate=1):
        calls.append(rate)
        return mean(train)

    for options in ({}, {}, {"resume": True}, {"resume": True, "model_args": {"rate": 0.5}}):
        assert opbench.leaderboard(darcy, counted, sizes=10, **options, **QUIET).results[0].score
        with open("board/runs.jsonl", "a") as journal:
            journal.write('{"model": "half a li')
    assert calls == [1, 1, 0.5]


def test_ties_are_judged_across_repeats_and_rates_only_for_converged_fits(darcy):
    truth = opbench.load(darcy, "test").y

    def with_error(size, converged=True):
        def fit(train):
            def predict(inputs):
                return truth + np.eye(1, 835) * size * (1 + 0.1 * train.seed) / len(train) ** 0.5

            predict.converged = converged
            return predict

        return fit

    models = {"a": with_error(1), "b": with_error(1.02), "c": with_error(3, converged=False)}
    (entries,) = opbench.leaderboard(
        darcy, models, sizes=[10, 40], repeats=3, **QUIET
    ).headline.values()
    assert [(entry.rank, entry.tied) for entry in entries] == [(1, True), (1, True), (3, False)]
    assert [entry.rate for entry in entries] == [pytest.approx(1), pytest.approx(1), None]
    assert entries[2].last_slope == pytest.approx(1)


def test_a_curve_that_bends_has_a_last_slope_and_no_rate(darcy):
    truth = opbench.load(darcy, "test").y

    def levelling(train):
        return lambda inputs: truth + np.eye(1, 835) * max(1 / len(train), 0.02)

    board = opbench.leaderboard(darcy, levelling, sizes=[5, 15, 50, 150], **QUIET)
    ((entry,),) = board.headline.values()
    assert (entry.rate, entry.last_slope) == (None, pytest.approx(0, abs=1e-6))


def test_super_resolution_is_scored_on_each_test_grid(darcy):
    shapes = []

    def pointwise(train):
        assert train.x.shape == train.y.shape == (10, 1, 8, 8)
        return lambda inputs: shapes.append(inputs.on_grid(coords="periodic").x.shape) or inputs.x

    board = opbench.leaderboard(
        darcy,
        pointwise,
        sizes=10,
        train_grid=8,
        test_grids=[8, 32],
        **QUIET | {"baselines": "ridge"},
    )
    assert shapes == [(50, 5, 8, 8), (50, 5, 32, 32)]
    assert [setting.test_grid for setting in board.headline] == [8, 32]
    assert all(
        entries[0].first.model == "ridge" and entries[0].mse < 0.01
        for entries in board.headline.values()
    )


def test_a_model_that_cannot_change_its_grid_fails_super_resolution(darcy):
    board = opbench.leaderboard(
        darcy, {"fixed": mean}, sizes=10, train_grid=8, test_grids=32, **QUIET
    )
    assert "give them on (32, 32)" in board.results[0].failure


def test_saved_predictions_enter_as_self_reported(darcy, capsys):
    truth = opbench.load(darcy, "test").y
    np.save("p_10_1e-3.npy", truth + np.eye(1, 835) * 0.1)
    np.save("p_20_0.001.npy", truth[:7])
    flags = ["--sizes", "10,20", "--sigma", "1e-3", "--baselines", "none", "--json"]
    rows = json.loads(
        cli(capsys, "leaderboard", darcy, "--predictions", "jax=p_{n}_{sigma}.npy", *flags)[1]
    )["standings"]
    assert (rows[0]["origin"], rows[0]["mse"]) == ("self-reported", pytest.approx(0.01))
    assert "7 predictions" in rows[1]["failure"]
    assert (
        "has no {n}"
        in cli(capsys, "leaderboard", darcy, "--predictions", "jax=p_10_1e-3.npy", *flags)[2]
    )


def test_a_models_name_stays_text_everywhere(darcy):
    name = r"=A1<script>|$\bad_{x}$ 100% ../[a](b)"
    opbench.leaderboard(darcy, {name: mean}, sizes=10, **QUIET)
    texts, tags = [], []
    parser = html.parser.HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.append(tag)
    parser.feed(Path("board/leaderboard.html").read_text())
    assert name in texts
    assert not {"script", "link"} & set(tags)
    assert (
        next(csv.DictReader(Path("board/leaderboard.csv").read_text().splitlines()))["model"]
        == f"'{name}"
    )
    assert r"\$\textbackslash{}bad\_\{x\}\$ 100\%" in Path("board/leaderboard.tex").read_text()
    assert (
        r"&lt;script&gt;\|\$\\bad\_{x}\$ 100% ../\[a\](b)"
        in Path("board/leaderboard.md").read_text()
    )
    assert [path.name for path in Path().iterdir()] == ["board"]


def test_imported_data_has_a_leaderboard_too(darcy):
    store = opbench.import_fields(opbench.export(darcy, "a.npz", grid=12, n=60), "in.zarr")
    board = opbench.leaderboard(
        store, {"mine": mean}, sizes=30, sigma=0.01, repeats=2, **QUIET | {"baselines": "ridge"}
    )
    (entries,) = board.standings.values()
    assert [entry.first.model for entry in entries] == ["ridge", "mine"]
    assert entries[0].results[0].score.mse != entries[0].results[1].score.mse


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--model absent.py", "no file"),
        ("--model mine", "FILE.py:fit"),
        ("--model ridge=mine.py", "is taken"),
        ("--baselines rigde", "did you mean ridge"),
        ("--sizes 1,000", "commas separate"),
        ("--sizes 5000", "holds 1,100"),
        ("--sigma 0,001", "commas separate"),
        ("--noise pointwise", "white, subgaussian or bounded"),
        ("--test-grids 64", "--train-grid"),
        ("--predictions a=absent.npy --sizes 10", "No file matches"),
        ("--out mine.py", "something other"),
        ("--baselines none", "nothing to rank"),
        ("--baselines pca-net --device cuda:99", "cannot use the device cuda:99"),
        ("--model mine.py --device gpu", "cannot use the device gpu"),
        ("--baselines mean --train-grid 8192", "of memory"),
        ("--model mine.py --centred", "saved"),
    ],
)
def test_bad_requests_get_one_line(darcy, capsys, monkeypatch, arguments, cause):
    monkeypatch.setattr("opbench.ranking.resources.find_spec", lambda _: None)  # JAX has a "gpu"
    Path("mine.py").write_text(MODEL)
    status, _, error = cli(capsys, "leaderboard", darcy, *arguments.split())
    assert (status, error.count("\n"), os.listdir()) == (2, 1, ["mine.py"])
    assert cause in error


def test_a_store_without_a_test_split_is_refused():
    with pytest.raises(opbench.InputError, match="no test samples"):
        opbench.leaderboard(opbench.generate("darcy", n=5, **SMALL))


def test_repeats_on_an_import_take_other_samples_or_say_that_they_could_not(darcy):
    store = opbench.import_fields(opbench.export(darcy, "a.npz", grid=12, n=60), "in.zarr")
    seen = []

    def spy(train):
        seen.extend(train.x[:, 0].tolist())
        return mean(train)

    board = opbench.leaderboard(
        store, {"a": spy, "b": mean}, sizes=[20, 50, 60], repeats=3, **QUIET
    )
    assert len({*seen[:20], *seen[130:150], *seen[260:280]}) == 60
    apart, *overlapping = board.standings.values()
    assert [entry.tied for entry in apart] == [True, True]
    for first, second in overlapping:
        value, low, high = first.estimate("mse")
        assert high - low > 0.2 * value
        assert not first.tied
        assert not second.tied
    assert "3 (dependent)" in str(board)


def test_repeats_that_give_one_score_have_the_interval_of_one_run(darcy):
    def zero(train):
        return lambda inputs: np.zeros((len(inputs), 835))

    board = opbench.leaderboard(darcy, {"a": zero, "b": zero}, sizes=5, repeats=2, **QUIET)
    ((first, second),) = board.standings.values()
    assert first.estimate("mse")[1:] == pytest.approx(first.first.score.mse_interval)
    assert (first.rank, second.rank) == (1, 2)


@pytest.mark.parametrize(
    ("out", "kept"), [(None, "copy-leaderboard.1"), ("board", "board/earlier.1")]
)
def test_a_second_run_keeps_the_tables_of_the_first(darcy_copy, out, kept):
    options = QUIET | {"sizes": 10, "out": out}
    for models in (["first"], ["first"], ["first", "second"], ["third"]):
        board = opbench.leaderboard(darcy_copy, dict.fromkeys(models, mean), **options)
    assert board.folder == Path(out or "copy-leaderboard")
    assert "third" in (board.folder / "leaderboard.csv").read_text()
    assert "second" in Path(kept, "leaderboard.csv").read_text()
    written = {name for name in report.FILES if not re.search("_vs_(time|n|sigma)", name)}
    assert {path.name for path in Path(kept).iterdir()} == written
    assert not Path(kept).with_suffix(".2").exists()


def test_a_result_that_cannot_be_read_is_never_dropped_without_a_word(darcy, capsys):
    options = QUIET | {"sizes": 10, "resume": True, "progress": True, "baselines": "mean"}
    opbench.leaderboard(darcy, **options)
    journal = Path("board/runs.jsonl")
    whole = journal.read_text()
    journal.write_text(whole + whole[:40])
    opbench.leaderboard(darcy, **options)
    assert "Line 4 of board/runs.jsonl is cut short" in capsys.readouterr().err
    journal.write_text(whole.replace('"mse":', '"risk":'))
    with pytest.raises(opbench.InputError, match=r"Line 2 of board/runs\.jsonl .*score\."):
        opbench.leaderboard(darcy, **options)


def test_a_failed_fit_is_a_failed_command_that_still_writes_its_tables(darcy, capsys):
    Path("mine.py").write_text(
        "def fit(train):\n    f = lambda _: 0\n    f.steps = 'all'\n    return f"
    )
    flags = ["--model", "mine.py", "--baselines", "mean", "--sizes", "10"]
    status, out, error = cli(capsys, "leaderboard", darcy, *flags)
    assert (status, "1 of the 2 results failed" in error) == (1, True)
    assert "predict.steps cannot be 'all'" in out
    assert Path("darcy-leaderboard/leaderboard.csv").exists()


def test_no_row_of_the_latex_begins_like_an_option_of_the_line_break(darcy):
    opbench.leaderboard(darcy, {"[ours]": mean, "*star": mean, "\u03b1": mean}, sizes=10, **QUIET)
    text = Path("board/summary.tex").read_text()
    assert "\n{[}ours{]} &" in text
    assert "\n{*}star &" in text
    assert text.isascii()
