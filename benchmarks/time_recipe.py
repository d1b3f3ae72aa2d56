"""A recipe's solves on one core: our dolfinx loop's time, and the batched solver's iterations.

Only dolfinx's solve is timed, after a first one, which is in its favour.
Usage: time_recipe.py RECIPE [KEYS AS JSON]
"""

import json
import sys
import time

import numpy as np

from opbench.recipes import read_recipe
from opbench_generators.plan import plan
from opbench_generators.progress import SILENT
from opbench_generators.sampler import MeshSampler

SECONDS = 2


def main(recipe, keys="{}"):
    resolved = plan(recipe, read_recipe(recipe, json.loads(keys)), SILENT).resolved
    batched, peer = MeshSampler(resolved), MeshSampler(resolved, "dolfinx")
    samples = np.arange(16 if batched.mesh.nodes > 2**14 else 256)
    batched.clean(0, "train", samples)
    inputs = batched.at_nodes(batched.inputs(0, "train", samples))
    flat = inputs.reshape(len(inputs), -1)
    contrast = np.median(flat.max(1) / flat.min(1)) if resolved.contact is None else None

    peer.solver(inputs[:1])
    began, solved = time.perf_counter(), 0
    while solved < 2 or (time.perf_counter() - began < SECONDS and solved < len(inputs)):
        assert peer.solver(inputs[solved : solved + 1])[1].all()
        solved += 1
    milliseconds = 1e3 * (time.perf_counter() - began) / solved
    iterations = getattr(batched.solver, "iterations", None)
    print(json.dumps({"dolfinx_ms": milliseconds, "iterations": iterations, "contrast": contrast}))


if __name__ == "__main__":
    main(*sys.argv[1:])
