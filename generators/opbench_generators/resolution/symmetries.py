"""Finding a recipe's symmetries: those of its domain that its formulas share."""

import itertools

import numpy as np

from opbench.base import formulas
from opbench.recipes import Resolved
from opbench.sampling.symmetries import Symmetries, Symmetry
from opbench.values import Array
from opbench_generators.problems import make_problem
from opbench_generators.resolution.defaults import named_formulas, side_for_formulas
from opbench_generators.resolution.features import NEGLIGIBLE

SHIFT = 0.381966  # of a step, so that no point lies on a jump


def find_symmetries(resolved: Resolved) -> Symmetries:
    dim, problem = resolved.dim, make_problem(resolved.problem, resolved.dim)
    if not problem.is_isotropic():
        return Symmetries()
    assert resolved.mesh
    x = resolved.input.field
    side = side_for_formulas(named_formulas(problem, x), dim, resolved.mesh, resolved.tolerance) + 1
    points = list(np.ix_(*[(np.arange(side) + SHIFT) / side] * dim))

    def values(at: list[Array]) -> list[Array]:
        # The operator does not know the offset, but the inputs should stay like the measure's.
        texts = problem.source, x.offset
        return [formulas.evaluate(text, [axis % 1 for axis in at]) for text in texts]

    def agree(a: Array, b: Array) -> bool:
        return bool(np.abs(a - b).max() <= NEGLIGIBLE * np.abs(a).max())

    source, offset = values(points)
    any_shift = problem.periodic and not (np.ptp(source) or np.ptp(offset))
    candidates = itertools.product(
        itertools.permutations(range(dim)),
        itertools.product([False, True], repeat=dim),
        itertools.product([0.0, 0.5] if problem.periodic and not any_shift else [0.0], repeat=dim),
    )
    maps = []
    for order, flips, shift in candidates:
        candidate = Symmetry(order=order, flips=flips, shift=shift)
        moved_source, moved_offset = values(candidate.moved(points))
        if agree(offset, moved_offset) and agree(source, moved_source):
            maps.append(candidate)
        elif agree(offset, moved_offset) and agree(source, -moved_source) and problem.is_odd():
            maps.append(candidate.model_copy(update={"sign": -1}))
    return Symmetries(maps=tuple(maps), any_shift=any_shift)
