"""The solution operator of a problem in closed form."""

from typing import Any

from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Resolved
from opbench.values import Array
from opbench_generators.operators.base import Solution, SolutionOperator, batch_length
from opbench_generators.problems import make_problem
from opbench_generators.solvers import FASTEST


class ClosedFormOperator(SolutionOperator):
    def __init__(self, resolved: Resolved, *options: Any) -> None:
        super().__init__(resolved)
        self.mapping = make_problem(resolved.problem, resolved.dim).mapping(resolved.drawn)
        self.batch = batch_length(resolved.drawn.size)

    def __call__(self, x: Array) -> Solution:
        return Solution(self.mapping(x.astype(float)))

    @classmethod
    def choose_solver(cls, problem: Any, dim: int, asked: str | None, progress: Progress) -> str:
        if asked not in (None, FASTEST):
            raise InputError("This problem is in closed form; leave out --solver.")
        return FASTEST
