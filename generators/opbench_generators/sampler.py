"""From sample numbers to samples: draw, decode, solve, encode, and add noise."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from opbench.errors import SolveError
from opbench.limits import reuse_freed_memory
from opbench.recipes import Resolved
from opbench.spaces import Spaces
from opbench.store import Metadata, Store
from opbench.values import Array
from opbench_generators.features import seeing_side
from opbench_generators.maps import make_map
from opbench_generators.problems import make_problem
from opbench_generators.solvers import default_solver, make_solver, other_solver
from opbench_generators.solvers.base import Discretisation, Split

# The share of the label tolerance that is left to the solver. A bounded solver is held closer,
# since its error also decides which nodes are in contact.
LINEAR_SHARE = 1 / 4
BOUNDED_SHARE = 1 / 100
TIGHTEST_FOR_HOELDER = 1e-6
SLOW_SIDE = 16  # an offset varies slowly if this many nodes a side see it to a hundredth

MIN_BATCH, MAX_BATCH = 16, 256
NODES_PER_BATCH = 2**17  # more spills out of the cache, and less leaves threads waiting for the GIL
BYTES_PER_NODE = 2400  # a bound on one thread's work arrays, for the smallest batch
LEADER_BYTES_PER_NODE = 600  # with a split mesh, what one rank holds of the whole


def memory_per_thread(resolved: Resolved, split: Split | None) -> int:
    each = BYTES_PER_NODE if split is None else LEADER_BYTES_PER_NODE
    nodes = resolved.line.size**resolved.dim if resolved.mesh else resolved.spaces.x.modes
    return int(each * nodes)


def _batch_length(numbers: int) -> int:
    return min(MAX_BATCH, max(MIN_BATCH, NODES_PER_BATCH // numbers // MIN_BATCH * MIN_BATCH))


class Sampler(ABC):
    batch: int  # how many samples are best made at once
    threaded = True  # whether threads may call it at once

    def __init__(self, resolved: Resolved) -> None:
        reuse_freed_memory()
        self.resolved = resolved

    @abstractmethod
    def labelled(self, x: Array, split: str, samples: Array) -> dict[str, Array]:
        """The clean arrays for these inputs. The split and the numbers name them in errors."""

    def batches(self, count: int) -> list[Array]:
        """The numbers below `count`, a batch at a time."""
        return np.split(np.arange(count), range(self.batch, count, self.batch))

    def inputs(self, seed: int, split: str, samples: Array) -> Array:
        return self.resolved.measure.draw(self.resolved.spaces.x, seed, split, samples)

    def clean(self, seed: int, split: str, samples: Array) -> dict[str, Array]:
        arrays = self.labelled(self.inputs(seed, split, samples), split, samples)
        dtype = self.resolved.dtype
        return {name: array.astype(dtype, copy=False) for name, array in arrays.items()}

    def stored(self, metadata: Metadata, split: str, samples: Array) -> dict[str, Array]:
        """Every array that a store keeps of these samples."""
        seed = metadata.seed_of(split)
        arrays = self.clean(seed, split, samples)
        if "y_noisy" in metadata.arrays(split):
            clean, space = arrays["y_clean"], metadata.spaces.y
            arrays["y_noisy"] = metadata.noise.observe(clean, space, seed, split, samples)
        return arrays

    def difference(self, store: Store, split: str, number: int) -> float:
        """The largest relative difference, over a stored sample's arrays, from one made anew."""
        samples, ratios = np.array([number]), []
        for name, fresh in self.stored(store.metadata, split, samples).items():
            distance = np.linalg.norm(store.read(split, name, samples) - fresh)
            ratios.append(distance / (np.linalg.norm(fresh) or 1))
        return float(np.max(ratios))


def make_sampler(
    resolved: Resolved, solver: str | None = None, split: Split | None = None
) -> Sampler:
    return MeshSampler(resolved, solver, split) if resolved.mesh else MapSampler(resolved)


class MapSampler(Sampler):
    def __init__(self, resolved: Resolved) -> None:
        super().__init__(resolved)
        self.map = make_map(resolved.problem).operator(resolved.spaces)
        self.batch = _batch_length(resolved.spaces.x.modes)

    def labelled(self, x: Array, split: str, samples: Array) -> dict[str, Array]:
        return {"x": x, "y_clean": self.map(x.astype(float))}


class MeshSampler(Sampler):
    def __init__(
        self, resolved: Resolved, solver: str | None = None, split: Split | None = None
    ) -> None:
        super().__init__(resolved)
        spaces, dim, line = resolved.spaces, resolved.dim, resolved.line
        self.problem = problem = make_problem(resolved.problem, dim)
        # A Hoelder map raises an error in the solution to its power.
        tolerance = resolved.tolerance
        if resolved.hoelder:
            tolerance = max(
                min(tolerance, TIGHTEST_FOR_HOELDER), tolerance ** (1 / resolved.hoelder)
            )
        tolerance *= LINEAR_SHARE if problem.contact is None else BOUNDED_SHARE
        mild = spaces.link == "identity" and bool(seeing_side(spaces.offset, dim, SLOW_SIDE, 0.01))
        self.mesh = mesh = Discretisation(problem, line, dim, tolerance, mild, resolved.hoelder)
        self.solver_name = "dolfinx" if split else solver or default_solver(problem, dim)[0]
        self.solver = split(mesh) if split else make_solver(self.solver_name, mesh)
        self.threaded = self.solver.threaded
        self.batch = _batch_length(mesh.nodes) if self.threaded else 4
        self.at_nodes = _physical_input(spaces, [line.nodes] * dim)
        shown = resolved.shown
        self.as_shown = shown and _physical_input(spaces, shown.nodes.axes)

    def solve(self, x: Array, split: str, samples: Array) -> Array:
        """The nodal solutions for these input coefficients."""
        inputs = self.at_nodes(x)
        if self.problem.contact is not None:
            # Rounded upwards, the bound holds against the input however that is decoded again.
            inputs = inputs.astype(np.float32)
            inputs += np.abs(inputs) * 2.0**-23 + 1e-12
        solutions, converged = self.solver(inputs)
        if not converged.all():
            raise SolveError(
                f"The {self.solver_name} solver did not converge for {split} sample "
                f"{samples[~converged][0]}; {self._remedy(split)}."
            )
        return solutions

    def _remedy(self, split: str) -> str:
        remedy = "check that the equation has a solution, or try a smaller measure.radius"
        # The probes are solved by the default solver, whichever is asked for.
        other = split != "probe" and other_solver(self.solver_name, self.problem, self.mesh.dim)
        return f"{remedy} or --solver {other}" if other else remedy

    def labelled(self, x: Array, split: str, samples: Array) -> dict[str, Array]:
        solutions = self.solve(x, split, samples)
        arrays = {"x": x, "y_clean": self.mesh.encode(self.resolved.spaces.y, solutions)}
        if self.as_shown:
            arrays["x"] = self.as_shown(x).reshape(len(x), -1)
        if self.resolved.field_shape:
            arrays["y_field"] = solutions
        return arrays


def _physical_input(spaces: Spaces, axes: list[Array]) -> Callable[[Array], Array]:
    decoder = spaces.x.decoder(axes)
    physical = spaces.physical_input(np.meshgrid(*axes, indexing="ij", sparse=True))
    return lambda x: physical(decoder.decode(x))
