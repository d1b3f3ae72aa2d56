"""The script that a specialist would write for each stationary recipe, at opbench's label error.

Usage: specialists.py RECIPE [KEY=VALUE,VALUE...]... It prints the times of the solve alone and of
the whole job. It also prints the errors of both programs' labels, against opbench on a mesh that is
twice as fine. Each case has the fastest setting that we found. Any other values that are given are
tried in every combination.
"""

import itertools
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import closed_forms
import numpy as np
import polynomials
import stencils
import waves

from opbench.access.describe import describe
from opbench_generators.operators import make_operator
from opbench_generators.resolution.richardson import with_cells

SLACK = 1.1  # an error counts as equal to ours up to this factor


class Case(NamedTuple):
    method: str
    script: Callable
    samples: int
    setting: dict


def _waves(samples, points, tolerance, dtype, batch):
    setting = {"points": points, "tolerance": tolerance, "dtype": dtype, "batch": batch}
    return Case("collocation", waves.darcy, samples, setting)


def _obstacle(samples, way, tolerance, inner, batch):
    setting = {"way": way, "tolerance": tolerance, "inner": inner, "sweeps": 3, "batch": batch}
    return Case("active sets", stencils.obstacle, samples, setting)


def _element(script, **setting):
    return Case("one element", script, 128, setting | {"dtype": "f4", "batch": 8})


CASES = {
    "darcy": _waves(1024, 27, 1e-6, "f4", 64),
    "darcy-3d": _waves(64, 14, 1.25e-6, "f4", 16),
    "darcy-dirichlet": _waves(1024, 30, 6.25e-8, "f8", 64),
    "darcy-lognormal": _waves(128, 60, 1.25e-4, "f4", 16),
    "darcy-rough": _waves(128, 64, 2.5e-4, "f4", 16),
    "darcy-smooth": _waves(512, 30, 2.5e-9, "f8", 64),
    "darcy-fno": Case(
        "differences", stencils.darcy, 8, {"way": "transform", "tolerance": 2.5e-3, "batch": 1}
    ),
    "obstacle": _obstacle(16, "transform", 3e-4, 0.1, 2),
    "obstacle-1d": _obstacle(1024, "direct", 3e-4, 0, 256),
    "obstacle-3d": _obstacle(8, "transform", 3e-3, 0.3, 1),
    "obstacle-nonlinear": _obstacle(16, "transform", 3e-5, 0.3, 2),
    "poisson": Case("exact sines", waves.poisson, 1024, {"dtype": "f4", "batch": 64}),
    "darcy-channel": _element(polynomials.darcy_channel, points=36, tolerance=5e-4),
    "reaction-diffusion": _element(
        polynomials.reaction_diffusion, points=36, tolerance=1e-3, inner=0.03
    ),
    "helmholtz": _element(polynomials.helmholtz, points=40, tolerance=6.25e-5),
    "regression": Case("NumPy", closed_forms.regression, 8192, {"dtype": "f4", "batch": 1024}),
    "singular-values": Case(
        "NumPy", closed_forms.singular_values, 2048, {"dtype": "f8", "batch": 256}
    ),
}


class Race:
    def __init__(self, recipe, count):
        origin = describe(recipe).origin
        self.resolved = resolved = origin.resolved
        self.script, self.x = CASES[recipe].script, resolved.draw(0, "train", np.arange(count))
        self.exact = self._labels(resolved)
        # A closed form is its own reference, and has only its stated error.
        self.goal = max(errors.label for errors in origin.errors.values())
        if resolved.mesh:
            finer = with_cells(resolved, 2 * resolved.mesh.cells, tolerance=resolved.tolerance / 30)
            ours, self.exact = self.exact, self._labels(finer)
            self.goal = self.error(ours)

    def _labels(self, resolved):
        operator = make_operator(resolved)
        return np.concatenate([operator(self.x[own]).y for own in operator.batches(len(self.x))])

    def error(self, labels):
        """The root mean square of the relative errors, in the worst field."""
        side = self.resolved.y
        wrong, right = (
            np.square(side.to_orthonormal(rows))
            for rows in (labels.astype(self.resolved.dtype) - self.exact, self.exact)
        )
        ratios = (wrong[:, own].sum(1) / right[:, own].sum(1) for own in side.columns.values())
        return max(math.sqrt(each.mean()) for each in ratios)

    def run(self, batch, **setting):
        decode, solve, encode = script = self.script(self.resolved, **setting)
        batches = [decode(x) for x in np.split(self.x, range(batch, len(self.x), batch))]
        solve(*batches[0])
        began = time.process_time()
        solutions = [solve(*inputs) for inputs in batches]
        ms = 1e3 * (time.process_time() - began) / len(self.x)
        error = self.error(np.concatenate([encode(each) for each in solutions]))
        whole = self.whole_job(script, batch)
        return {"ms": ms, "whole": whole, "error": error, "ours": self.goal}

    def whole_job(self, script, batch):
        """Draw, solve, add noise and write, as cheaply as NumPy can. No set-up is timed."""
        random, inputs = np.random.Generator(np.random.SFC64(0)), self.resolved.inputs
        scale = np.hstack([each.measure.scale(each.field.space) for each in inputs]).astype("f4")
        shape, batches = (batch, len(scale)), -(-len(self.x) // batch)
        with tempfile.TemporaryFile() as file:
            began = time.process_time()
            for _ in range(batches):
                if inputs[0].measure.law == "normal":
                    x = scale * random.standard_normal(shape, "f4")
                else:
                    x = scale * (2 * random.random(shape, "f4") - 1)
                y = script.encode(script.solve(*script.decode(x)))
                y = np.ascontiguousarray(y, self.resolved.dtype)
                file.writelines([x, y, y + 1e-3 * random.standard_normal(y.shape, "f4")])
            return 1e3 * (time.process_time() - began) / (batch * batches)


def _choices(word):
    """As in points=24,27 or way=amg."""
    key, _, values = word.partition("=")
    return [(key, json.loads(v) if v[0].isdigit() else v) for v in values.split(",")]


def measure(recipe, *words):
    """The fastest of the settings that are as accurate as opbench, or else the most accurate."""
    case, runs = CASES[recipe], []
    race = Race(recipe, case.samples)
    for changes in itertools.product(*map(_choices, words)):
        setting = case.setting | dict(changes)
        runs.append(race.run(**setting) | {"method": case.method, "setting": setting})
    return min(runs, key=lambda run: (max(run["error"], SLACK * run["ours"]), run["ms"]))


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
