"""From sample numbers to samples: draw, decode, solve, encode, and add noise."""

import numpy as np

from opbench.errors import SolveError
from opbench.limits import reuse_freed_memory
from opbench.recipes import Resolved
from opbench.spaces import Nodal
from opbench.store import Metadata
from opbench.values import Array
from opbench_generators.problems import make_problem
from opbench_generators.solvers import default_solver, make_solver
from opbench_generators.solvers.base import Discretisation, Split

# The share of the label tolerance that is left to the solver. A bounded solver is held closer,
# since its error also decides which nodes are in contact.
LINEAR_SHARE = 1 / 4
BOUNDED_SHARE = 1 / 100

MIN_BATCH, MAX_BATCH = 16, 256
NODES_PER_BATCH = 2**17  # more spills out of the cache, and less leaves threads waiting for the GIL
BYTES_PER_NODE = 2400  # a bound on one thread's work arrays, for the smallest batch
LEADER_BYTES_PER_NODE = 600  # with a split mesh, what one rank holds of the whole


def memory_per_thread(resolved: Resolved, split: Split | None) -> int:
    each = BYTES_PER_NODE if split is None else LEADER_BYTES_PER_NODE
    return int(each * resolved.line.size**resolved.dim)


class Sampler:
    def __init__(
        self, resolved: Resolved, solver: str | None = None, split: Split | None = None
    ) -> None:
        reuse_freed_memory()
        self.resolved = resolved
        self.problem = make_problem(resolved.problem, resolved.dim)
        share = LINEAR_SHARE if resolved.contact is None else BOUNDED_SHARE
        line = resolved.line
        mild = resolved.spaces.link == "identity"
        self.mesh = mesh = Discretisation(
            self.problem, line, resolved.dim, share * resolved.tolerance, mild
        )
        solver = solver or default_solver(self.problem, resolved.dim)[0]
        self.solver = split(mesh) if split else make_solver(solver, mesh)
        self.decoder = resolved.spaces.x.decoder([line.nodes] * resolved.dim)
        self.physical = resolved.spaces.physical_input(mesh.coordinates)
        fit = NODES_PER_BATCH // mesh.nodes // MIN_BATCH * MIN_BATCH
        self.batch = min(MAX_BATCH, max(MIN_BATCH, fit)) if self.solver.threaded else 4

    def inputs(self, seed: int, split: str, samples: Array) -> Array:
        return self.resolved.measure.draw(self.resolved.spaces.x, seed, split, samples)

    def solve(self, x: Array, split: str, samples: Array) -> Array:
        """The nodal solutions for these input coefficients."""
        inputs = self.physical(self.decoder.decode(x))
        if self.resolved.contact is not None:
            # Rounded upwards, the bound holds against the input however that is decoded again.
            inputs = inputs.astype(np.float32)
            inputs += np.abs(inputs) * 2.0**-23 + 1e-12
        solutions, converged = self.solver(inputs)
        if not converged.all():
            raise SolveError(
                f"The solver did not converge for {split} sample {samples[~converged][0]}; "
                "try a smaller measure.radius, or the other --solver."
            )
        return solutions

    def encode(self, solutions: Array) -> Array:
        return self.mesh.encode(self.resolved.spaces.y, solutions)

    def clean(self, seed: int, split: str, samples: Array) -> dict[str, Array]:
        x = self.inputs(seed, split, samples)
        solutions = self.solve(x, split, samples)
        arrays = {"x": x, "y_clean": self.encode(solutions)}
        if shown := self.resolved.shown:
            arrays["x"] = self._on_nodes(shown, x)
        if self.resolved.field_shape:
            arrays["y_field"] = solutions
        return {
            name: array.astype(self.resolved.dtype, copy=False) for name, array in arrays.items()
        }

    def _on_nodes(self, shown: Nodal, x: Array) -> Array:
        spaces, axes = self.resolved.spaces, shown.grid(shown.shape).axes
        physical = spaces.physical_input(np.meshgrid(*axes, indexing="ij", sparse=True))
        return physical(spaces.x.decoder(axes).decode(x)).reshape(len(x), -1)

    def stored(self, metadata: Metadata, split: str, samples: Array) -> dict[str, Array]:
        """Every array that a store keeps of these samples."""
        seed = metadata.seed_of(split)
        arrays = self.clean(seed, split, samples)
        if "y_noisy" in metadata.arrays(split):
            clean, space = arrays["y_clean"], metadata.spaces.y
            arrays["y_noisy"] = metadata.noise.observe(clean, space, seed, split, samples)
        return arrays
