"""Every built-in recipe, through every command. A new recipe is tested by being there."""

import json
from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.recipes import built_in
from support import cli

# A whole trajectory of it takes seconds.
SHORTER = {"navier-stokes-fno": {"problem.horizon": 2, "problem.frames": 2, "input.modes": 800}}


@pytest.mark.parametrize("name", built_in())
def test_a_recipe_goes_through_every_command(name, capsys):
    store = opbench.generate(name, n=6, n_val=0, n_test=3, set=SHORTER.get(name), progress=False)
    verdict = opbench.verify(store, samples=1, solver="batched")
    assert verdict, str(verdict)
    train, test = opbench.load(store, noisy=True), opbench.load(store, "test")
    y = train.metadata.y
    noise = y.to_orthonormal(train.y - train.y_clean)
    free = noise[:, y.tiled(lambda field: field.space.span.is_free)] / train.noise.sigma
    assert np.mean(free**2) == pytest.approx(1, abs=4 * np.sqrt(2 / free.size))
    assert name in cli(capsys, "info", store)[1]
    assert cli(capsys, "plot", store, "--samples", 1)[0] == 0

    has_grid = y.has_grids
    grid = ["--grid", max(test.on_grid().grid.shape)] if has_grid else []
    assert cli(capsys, "export", store, "fields.npz", *grid)[0] == 0
    with np.load("fields.npz") as file:
        np.save("guess.npy", 1.01 * file["test_y"])
    # No grid holds polynomials exactly.
    in_polynomials = y.fields[0].space.kind == "legendre"
    form = "grid" if has_grid else "coefficients"
    status, out, error = cli(capsys, "score", store, "guess.npy", "--json", "--form", form)
    assert status == 0, error
    score = json.loads(out)
    floor = score["relative_l2_floor"]
    assert score["relative_l2"] == pytest.approx(
        np.hypot(0.01, floor), rel=0.03 if in_polynomials else 1e-3
    )
    assert floor < (1e-2 if in_polynomials else 1e-6)

    board = opbench.leaderboard(
        store, baselines="ridge", sizes=5, sigma=train.noise.sigma, progress=False
    )
    assert board.results[0].failure is None
    assert Path(f"{name}-leaderboard/leaderboard.html").exists()
    assert next(opbench.stream(store))["y"].shape == train[0]["y"].shape
