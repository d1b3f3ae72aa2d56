from pathlib import Path

import numpy as np
import pytest

import opbench
from support import cli


def titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def test_a_plot_shows_the_samples_with_x_across_and_the_noise_level(obstacle):
    figure = opbench.plot(obstacle, samples=2)
    assert titles(figure) == ["Input", "Solution", "Observation", "Contact set", "Coefficients"]
    shown = figure.axes[1].images[0].get_array()
    np.testing.assert_array_equal(shown.T, opbench.load(obstacle, n=1).on_grid().y[0, 0])
    assert set(figure.axes[-1].lines[-1].get_ydata()) == {1e-3}


@pytest.mark.parametrize("keys", [{"dim": 1, "cells": 32}, {"dim": 3, "cells": 8}])
def test_other_dimensions_are_drawn(keys):
    figure = opbench.plot(opbench.load("obstacle", n=2, set=keys), "a.svg")
    assert titles(figure)[:2] == ["Input", "Solution"]
    assert Path("a.svg").stat().st_size > 10_000


def test_imports_are_drawn_and_their_names_stay_text(darcy, capsys):
    store = opbench.import_fields(opbench.export(darcy, "a.npz", grid=8), r"$\oops$.zarr")
    assert cli(capsys, "plot", store, "--out", "a.pdf", "--noise-level", "0.1")[0] == 0
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert cli(capsys, "plot", store, "--out", "a.npz")[0] == 2
