"""Check that the peer solvers give opbench's labels for its inputs. Prints their differences."""

import json
import sys

import numpy as np

import opbench
from harness import HERE, result, script

sys.path.append(str(HERE / "peers"))
import darcy_problem
import darcy_spectral
import obstacle_petsc
import systems_dolfinx

SAMPLES = 4


def difference(theirs, ours):
    return float(np.linalg.norm(theirs - ours) / np.linalg.norm(ours))


def spectral():
    data = opbench.load("darcy", "val", SAMPLES)
    permeabilities = np.zeros((SAMPLES, darcy_problem.SIZE, darcy_problem.SIZE))
    permeabilities[:, *data.x_space.index.T] = data.x * data.x_space.weight
    permeabilities[:, 0, 0] += 1
    return difference(darcy_spectral.solve(permeabilities)[:, *data.y_space.index.T], data.y)


def dolfinx():
    """From the spectral script on a fine grid, which is checked against opbench."""
    return result(script("peers/darcy_dolfinx.py", "tuned", "--n", SAMPLES))["label_error"]


def adjoint():
    """Its gradient, by inputs in the units of the measure."""
    theirs = result(script("peers/darcy_dolfinx.py", "adjoint", "--n", SAMPLES))["gradient"]
    data, drawn = opbench.load("darcy", "val", 1), darcy_problem.draw(SAMPLES)[-1]
    drawn[0, 0] -= 1
    modes, weight, scale = tuple(data.x_space.index.T), data.x_space.weight, data.metadata.x_scale
    wave = (data.y_space.index == (2, 0)).all(1)
    ours = opbench.operator("darcy").vjp(drawn[modes] / weight, wave)
    return difference(np.array(theirs)[modes] * weight * scale, ours * scale)


def petsc():
    fields = opbench.load("obstacle", "val", SAMPLES, dtype="float64").on_grid()
    solve = obstacle_petsc.solver(fields.grid.shape[0])
    return difference(np.array([solve(obstacle) for obstacle in fields.x[:, 0]]), fields.y[:, 0])


if __name__ == "__main__":
    # Each may differ by the two label errors together.
    allowed = {spectral: 2e-6, dolfinx: 2e-6, adjoint: 2e-6, petsc: 1e-3}
    found = {peer.__name__: peer() for peer in allowed}
    assert all(found[peer.__name__] < most for peer, most in allowed.items()), found
    for recipe in systems_dolfinx.LOOPS:
        # The stored modes leave out up to a tolerance, and each solver adds its own error.
        found[recipe] = systems_dolfinx.measure(recipe, 2)["difference"]
        assert found[recipe] < 2 * opbench.operator(recipe).tolerance, found
    print(json.dumps(found))
