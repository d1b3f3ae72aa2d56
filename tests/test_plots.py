from pathlib import Path

import numpy as np
import pytest

import opbench
from foreign import smooth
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


@pytest.mark.parametrize("shape", [(20,), (12, 10)])
def test_outputs_are_drawn_alone_where_the_inputs_are_plain_vectors(shape):
    axes = np.meshgrid(*(np.linspace(0, 1, side) for side in shape), indexing="ij")
    y, trunk = smooth(4, *shape), np.column_stack([axis.ravel() for axis in axes])
    np.savez("a.npz", branch=smooth(4, 30), y=y.reshape(4, -1), trunk=trunk)
    figure = opbench.plot(opbench.import_fields("a.npz", "in.zarr"), noise_level=0.1)
    assert titles(figure) == ["Solution", "Observation"]
    first = figure.axes[0]
    shown = first.images[0].get_array().T if first.images else first.lines[0].get_ydata()
    np.testing.assert_array_equal(shown, y[0])


def test_an_inverse_problem_is_drawn_without_its_readings(obstacle):
    figure = opbench.plot(opbench.load(obstacle, n=4).as_inverse(), samples=1)
    assert titles(figure) == ["Solution", "Coefficients"]


def test_each_channel_of_a_trajectory_has_a_spectrum_whose_labels_stay_apart():
    x, decay = np.arange(12) / 12, np.array([1, 0.5, 0.25])[:, None] * np.ones((2, 1, 1))
    waves = {name: decay * np.sin(2 * np.pi * k * x) for name, k in {"p": 1, "q": 3}.items()}
    np.savez("a.npz", **waves, grid=x)
    figure = opbench.plot(opbench.import_fields("a.npz", "in.zarr", y_key="p,q", axes="ntx"))
    panels = figure.subfigs[1].axes
    assert titles(figure) == ["Spectrum of p", "Spectrum of q"]
    for axes, k in zip(panels, (1, 3), strict=True):
        wavenumbers, sizes = axes.lines[0].get_data()
        np.testing.assert_allclose(sizes, (wavenumbers == k) * 0.5 / np.sqrt(2), atol=1e-6)
    figure.draw_without_rendering()
    labels = [label for label in panels[-1].get_xticklabels(which="both") if label.get_text()]
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
