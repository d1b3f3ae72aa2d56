"""A recipe's solves on one core: our dolfinx loop's time, and the batched solver's iterations.

Only dolfinx's solve is timed, after a first one, which is in its favour.
Usage: time_recipe.py RECIPE [KEYS AS JSON]
"""

import json
import sys
import time

import numpy as np

from opbench.base.progress import SILENT
from opbench.recipes import read_recipe
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.resolution.plan import plan

SECONDS = 2
SYSTEM_SAMPLES = 12_000
POINTS_IN_TIME, MOST_TRAJECTORIES = 2**27, 256
MOST_SAMPLES, NODES_TO_TIME = 16_384, 2**25  # for a timed run of the recipe


def main(recipe, keys="{}"):
    resolved = plan(recipe, read_recipe(recipe, json.loads(keys)), SILENT).origin.resolved
    if resolved.points:
        frames = len(resolved.y.times)
        most = MOST_SAMPLES if frames == 1 else MOST_TRAJECTORIES
        count = min(most, POINTS_IN_TIME // (resolved.points**resolved.dim * frames))
        print(json.dumps({"samples_to_time": max(16, count // 16 * 16)}))
        return
    if resolved.domain or not resolved.mesh:  # a system has a peer of its own
        print(json.dumps({"samples_to_time": SYSTEM_SAMPLES if resolved.domain else MOST_SAMPLES}))
        return
    batched, peer = FiniteElementOperator(resolved), FiniteElementOperator(resolved, "dolfinx")
    nodes = batched.discretisation.nodes
    x = resolved.draw(0, "train", np.arange(16 if nodes > 2**14 else 256))
    solutions, inputs = batched.solve(x), batched.at_nodes(x)
    flat, is_positive = inputs.reshape(len(inputs), -1), (inputs > 0).all()
    contrast = float(np.median(flat.max(1) / flat.min(1))) if is_positive else None

    ours, theirs = map(batched.discretisation.outputs, (solutions[:1], peer.solver(inputs[:1])[0]))
    assert np.linalg.norm(theirs - ours) <= resolved.tolerance * np.linalg.norm(ours)
    began, solved = time.perf_counter(), 0
    while solved < 2 or (time.perf_counter() - began < SECONDS and solved < len(inputs)):
        assert peer.solver(inputs[solved : solved + 1])[1].all()
        solved += 1
    milliseconds = 1e3 * (time.perf_counter() - began) / solved
    iterations = getattr(batched.solver, "iterations", None)
    figures = {"dolfinx_ms": milliseconds, "iterations": iterations, "contrast": contrast}
    print(
        json.dumps(
            figures | {"samples_to_time": min(MOST_SAMPLES, NODES_TO_TIME // nodes // 16 * 16)}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
