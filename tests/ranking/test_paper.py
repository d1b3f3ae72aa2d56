"""What a paper takes from a leaderboard: its tables, its methods, and several datasets together."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opbench
import ship_results as ship
from opbench.access.describe import describe
from opbench.base.prose import Prose
from opbench.baselines import BASELINES, Baseline, suited_to
from opbench.exchange import references
from opbench.ranking import board_tables, charts, examples, methods, report, shipped
from support import PROJECT, cli


def zero(train):
    def predict(inputs):
        return np.zeros((len(inputs), *train.shape("y")[1:]))

    predict.steps = 1234
    return predict


@pytest.fixture
def undrawn(monkeypatch):
    """Figures take most of a small run's time."""
    monkeypatch.setattr(report, "draw", lambda *_: [])
    monkeypatch.setattr(report, "_draw_examples", lambda _: [])


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """An import of trajectories, which needs no solver."""
    folder = tmp_path_factory.mktemp("frames")
    np.savez(folder / "a.npz", u=np.random.default_rng(0).normal(size=(16, 5, 12)), dt=0.5)
    options = {"axes": "ntx", "placement": "left", "n_test": 4}
    return opbench.import_fields([folder / "a.npz"], out=folder / "frames.zarr", **options)


@pytest.fixture(scope="module")
def burgers():
    """The shipped results at n = 1,000, and a model of the user's at that size and at 3,000."""
    board = ship.shipped_board("burgers")
    ridge = next(result for result in board.results if result.model == "ridge")
    mine = ridge.model_copy(update={"model": "mine", "origin": "model", "steps": 400})
    larger = mine.model_copy(update={"setting": mine.setting.model_copy(update={"n": 3000})})
    results, expected = [*board.results, mine, larger], suited_to(board.metadata)
    return replace(board, results=results, expected=expected, shipped=board.results)


def test_several_datasets_give_one_table_with_a_rollout_where_there_are_frames(
    darcy, frames, undrawn
):
    options = {"sizes": 10, "baselines": "mean", "progress": False}
    suite = opbench.leaderboard([darcy, frames], zero, task="rollout", **options)
    assert [result.setting.given for result in suite.results] == [None, None, 2, 2]
    assert not any(result.failure for result in suite.results)
    assert "the forward task on darcy; a rollout from the first 2 frames on frames" in str(suite)
    assert "1,234 steps" in str(suite)
    assert r"\label{tab:suite-errors}" in Path("suite-leaderboard/suite.tex").read_text()
    rows = csv.DictReader(Path("suite-leaderboard/suite.csv").read_text().splitlines())
    assert [float(row["steps"]) for row in rows if row["model"] == "zero"] == [1234, 1234]
    text = Path("suite-leaderboard/methods.txt").read_text()
    assert text.count("trained on n = 10 samples, with no noise") == 2
    assert "the last 2 frames from the first 2" in text
    assert "1,100" not in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("darcy burgrs", "did you mean burgers"),
        ("core darcy", "Two datasets are called darcy"),
        ("darcy burgers --task rollout", "A rollout needs two frames"),
        ("darcy burgers --sizes 10,20", "one value for sizes"),
    ],
)
def test_a_bad_list_of_datasets_is_refused_before_any_fit(arguments, cause, capsys):
    status, _, error = cli(capsys, "leaderboard", *arguments.split())
    assert (status, cause in error, list(Path().iterdir())) == (2, True, [])


def test_a_run_says_where_the_networks_ship_before_it_fits(capsys, monkeypatch):
    monkeypatch.setattr("opbench.ranking.runner.Runner.enter", lambda *_: exit())
    with pytest.raises(SystemExit):
        opbench.leaderboard("navier-stokes", zero, sizes=100)
    assert "fno and unet ship for --task rollout --sizes 1000" in capsys.readouterr().err


def test_the_size_at_which_the_networks_ship_is_shown_beside_the_largest(burgers):
    at_1000, at_3000 = board_tables.tables(burgers)
    assert at_1000.rows[0][1] == "unet"
    assert "unet ship for --sizes 1000" in " ".join(at_3000.notes)
    assert board_tables.summaries(burgers)[2].rows[0] == ["unet", "2.83e-04"]
    other_test = next(iter(burgers.headline)).model_copy(update={"test_seed": 5})
    assert not shipped.elsewhere(["unet"], other_test, burgers.shipped)


def test_the_latex_is_narrow_and_marks_the_users_row_the_best_and_the_shipped_times(burgers):
    tables = [*board_tables.for_paper(burgers), *board_tables.summaries(burgers)]
    assert max(len(table.header) for table in tables) <= 8
    assert len({table.label for table in tables}) == len(tables)
    errors, costs, *_, summary, _ = (table.as_latex() for table in tables)
    for text in (errors, costs, summary):
        assert all(fact in text for fact in ("forward task", burgers.metadata.data_hash, r"\label"))
        assert r"mine$^\dagger$ &" in text
        assert "--baselines" not in text
    assert r"unet & {\bfseries\boldmath $2.83 \times 10^{-4}$}" in summary
    assert "another machine" in costs
    rows = {row[0]: row for row in tables[1].rows}
    assert (rows["unet"][-2], rows["mine"][-2], "400" in rows["mine"]) == ("398.6*", "0.0", True)
    assert "another machine" in charts.against_cost(burgers).axes[0].get_xlabel()


def test_the_methods_cite_the_baselines_that_have_results_and_no_others(burgers):
    methods.write(Path(), [burgers])
    keys = set(re.findall(r"@\w+\{(\w+),", Path("references.bib").read_text()))
    assert keys == set(re.findall(r"\\cite\{(\w+)\}", Path("methods.tex").read_text()))
    assert {"li2021fourier", "ronneberger2015unet", "vyas2024soap"} < keys
    assert "wu2024transolver" not in keys
    assert "trained on n = 1,000 and 3,000 samples" in Path("methods.txt").read_text()
    assert "with Adam for the spectral weights of the FNO, for" in Path("methods.txt").read_text()


def test_each_module_of_baselines_has_words_of_its_own_and_cites_known_works():
    in_words = {baseline.module: Prose() + baseline.in_words for baseline in BASELINES.values()}
    assert len(set(in_words.values())) == len(in_words)
    assert not any(each.text == Baseline("new").in_words for each in in_words.values())
    assert all(key in references.WORKS for each in in_words.values() for key in each.cited)


def test_a_failure_names_the_likely_slip(frames, undrawn):
    models = {
        "step": lambda train: lambda inputs: inputs.on_grid().x[:, :, :7],
        "array": lambda train: lambda inputs: inputs * 2,
    }
    board = opbench.leaderboard(frames, models, baselines="none", progress=False)
    step, array = (result.failure for result in board.results)
    assert "needs --task rollout" in step
    assert "given datasets, and not arrays" in array


def test_figures_tell_the_baselines_apart_and_say_what_they_show(burgers):
    styles = [charts._style(name, []) for name in BASELINES]
    assert len({(style["color"], style["marker"]) for style in styles}) == len(BASELINES)
    assert report.charts_of(burgers) == ["n", "cost"]
    title = examples.title(describe("navier-stokes"), next(iter(burgers.headline)))
    assert "the last frame (t = 50)" in title


def test_no_card_prints_a_table_twice():
    for path in (PROJECT / "docs/datasets").glob("*.md"):
        titles = re.findall(r"^### .*", path.read_text(), re.MULTILINE)
        assert len(titles) == len(set(titles)), path.name
