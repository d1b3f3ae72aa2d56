from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.recipes import built_in, read_recipe, shipped_resolution
from opbench.sampling.symmetries import Symmetry
from opbench.spaces.grid import Grid
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.problems import problem_of
from opbench_generators.resolution.defaults import with_defaults
from opbench_generators.resolution.symmetries import find_symmetries
from support import PROJECT, relative_errors

CELLS = {1: 64, 2: 24, 3: 8}


@pytest.mark.parametrize(
    "name",
    [name for name in built_in() if len(shipped_resolution(read_recipe(name)).symmetries.maps) > 1],
)
def test_solving_a_moved_input_gives_the_moved_solution(name):
    recipe = read_recipe(name)
    symmetries = shipped_resolution(recipe).symmetries
    keys = {"degree": 1, "cells": CELLS[recipe.dim], "tolerance": 1e-5}
    operator = FiniteElementOperator(with_defaults(read_recipe(name, keys)))
    mesh, periodic = operator.discretisation, operator.discretisation.line.periodic
    grid = Grid(mesh.shape, "left" if periodic else "vertex")

    def solved(x):
        return mesh.outputs(operator.solver(x[:, 0])[0])[:, None]

    x = operator.at_nodes(operator.resolved.draw(0, "val", np.arange(2)))[:, None]
    y, (identity, *others) = solved(x), symmetries.maps
    assert others
    if symmetries.any_shift:
        others.append(identity.model_copy(update={"shift": (3 / 8,) * recipe.dim}))
    for symmetry in others:
        moved_x, moved_y = symmetry.apply(x, y, grid, periodic)
        assert relative_errors(moved_y, y).max() > 1e-3
        assert relative_errors(solved(moved_x), moved_y).max() < 1e-4


@pytest.mark.parametrize(
    ("recipe", "keys", "count", "any_shift"),
    [
        ("darcy", {}, 4, False),
        ("darcy-fno", {}, 8, False),
        ("obstacle", {}, 8, True),
        ("darcy-fno", {"problem.source": "x"}, 2, False),
        ("darcy-fno", {"problem.source": "x - 0.5"}, 4, False),
        ("darcy-fno", {"input.offset": "x + y"}, 2, False),
        (
            "darcy-fno",
            {"problem.source": "1 + exp(-((x - 0.3)**2 + (y - 0.1)**2) / 1e-4)"},
            1,
            False,
        ),
        ("obstacle", {"problem.source": "sin(2*pi*x)"}, 8, False),
        (PROJECT / "examples/own_equation/advection_diffusion.toml", {}, 0, False),
    ],
)
def test_only_the_symmetries_that_the_formulas_share_are_found(recipe, keys, count, any_shift):
    found = find_symmetries(with_defaults(read_recipe(recipe, keys)))
    assert (len(found.maps), found.any_shift) == (count, any_shift)


def test_every_model_is_told_the_symmetries(darcy):
    told = []
    opbench.leaderboard(
        darcy, lambda train: told.append(train.symmetries), baselines="none", sizes=5
    )
    assert told == [opbench.load(darcy).symmetries]
    assert len(told[0].maps) == 4


def test_a_symmetry_that_leads_off_the_grid_is_refused():
    fields, flip = np.zeros((1, 1, 4)), Symmetry(order=(0,), flips=(True,), shift=(0,))
    with pytest.raises(opbench.InputError, match="leads off"):
        flip.apply(fields, fields, Grid((4,), "left"), periodic=False)


@pytest.mark.parametrize(
    ("name", "count"), [("darcy", 4), ("darcy-dirichlet", 2), ("obstacle", 8), ("obstacle-1d", 2)]
)
def test_solving_shuffled_coefficients_gives_the_shuffled_label(name, count):
    data = opbench.load(name, "val", 2)
    moves = data.symmetries.on_modes(data.metadata.x, data.metadata.y)
    assert len(moves) == count
    operator = FiniteElementOperator(data.metadata.origin.resolved)
    for move_x, move_y in moves[1:]:
        solved = operator(move_x(data.x.astype(float))).y
        assert relative_errors(move_y(data.y), data.y).max() > 1e-3
        assert (
            relative_errors(solved, move_y(data.y)).max() < data.metadata.origin.resolved.tolerance
        )


def test_a_users_subclass_of_darcy_is_isotropic_until_it_has_a_form_of_its_own():
    Path("mine.py").write_text(
        "from opbench_generators.problems.darcy import Darcy\n"
        "class Same(Darcy):\n"
        "    a_min: float = 0.2\n"
        "class Other(Darcy):\n"
        "    def forms(self, *arguments):\n"
        "        return super().forms(*arguments)\n"
    )
    for name, is_isotropic in {"Same": True, "Other": False}.items():
        Path("mine.toml").write_text(f'problem = "mine.py:{name}"')
        assert problem_of(read_recipe("mine.toml", {})).is_isotropic() == is_isotropic


def test_a_symmetry_moves_every_frame_of_a_trajectory():
    x, y = np.arange(8).reshape(2, 1, 4), np.arange(24).reshape(2, 1, 3, 4)
    shift = Symmetry(order=(0,), flips=(False,), shift=(0.25,))
    for moved, given in zip(shift.apply(x, y, Grid((4,), "left"), True), (x, y), strict=True):
        assert np.array_equal(moved, np.roll(given, -1, -1))
    with pytest.raises(opbench.InputError, match="do not lie on 8 points"):
        shift.apply(x, y, Grid((8,), "left"), periodic=True)
