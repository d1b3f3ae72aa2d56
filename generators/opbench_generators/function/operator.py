"""The operator that users call. It checks their arrays, and works through them in batches."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Annotated, Any, Self

import numpy as np
import xxhash
from pydantic import Field

from opbench.base.limits import require_memory
from opbench.base.progress import Progress
from opbench.errors import InputError, SolveError
from opbench.spaces.grid import Grid, GridSize
from opbench.store.origin import Generated
from opbench.values import Array, Count, checked
from opbench_generators.function import make_function
from opbench_generators.function.base import Function, Options, Residual
from opbench_generators.function.rows import Layout, Rows
from opbench_generators.operators.ladder import Part

REMEMBERED_BYTES = 2**27
DIRECTIONS_AT_ONCE = 32


class Operator:
    """A recipe's solver as a function. `opbench.operator` makes it.

    Every method takes one sample or a batch, as arrays or tensors, and returns NumPy arrays. The
    derivatives at the inputs of the last call reuse its solutions.
    """

    def __init__(self, origin: Generated, options: Options) -> None:
        self._origin, self._options, resolved = origin, options, origin.resolved
        self._x = Layout.of(resolved.x, options.x_grid, options.mesh)
        self._y = Layout.of(resolved.y, options.y_grid, options.mesh)
        self._function = cache(partial(make_function, origin, options))
        self._last: tuple[bytes, list[Part]] = b"", []
        self._function(resolved.dtype == "float64")  # what cannot work is refused at once

    def __repr__(self) -> str:
        grid, mesh = self._options.y_grid, self._options.mesh
        view = f"on a grid of {grid}" if grid else f"{self._x.size:,} -> {self._y.size:,} numbers"
        view = f"at the {mesh.describe()}" if mesh else view
        return f"<opbench.Operator {self._origin.problem}: {view}; tolerance {self.tolerance:g}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._origin, self._options)

    @property
    def tolerance(self) -> float:
        """The recipe's, for the relative error of a solution."""
        return self._origin.resolved.tolerance

    @property
    def x_space(self) -> Any:
        return self._origin.resolved.x.space

    @property
    def y_space(self) -> Any:
        """The output space, which can `decode` and `evaluate` coefficients."""
        return self._origin.resolved.y.space

    @property
    def x_columns(self) -> dict[str, slice]:
        """Where each input lies in a row of coefficients, by its name."""
        return self._origin.resolved.x.columns

    @property
    def y_columns(self) -> dict[str, slice]:
        """Where each output lies in a row, by its name."""
        return self._origin.resolved.y.columns

    def on_mesh(self) -> Self:
        """The same operator, from the physical inputs' values at the nodes to the outputs'.

        The shapes are those of `Dataset.on_mesh`.
        """
        mesh = self._origin.resolved.y.own_mesh
        if mesh is None:
            raise InputError("This recipe has no mesh; call the operator on rows, or use on_grid.")
        return type(self)(self._origin, self._options._replace(mesh=mesh))

    def on_grid(
        self,
        size: GridSize | Grid | None = None,
        *,
        centred: bool = False,
        endpoint: bool | None = None,
    ) -> Self:
        """The same operator, from the physical input's values on a grid to the solution's.

        The arguments and the shapes are those of `Dataset.on_grid`.
        """
        y = self._origin.resolved.y
        grid = y.box.grid(y.natural_shape if size is None else size, centred, endpoint)
        return type(self)(self._origin, self._options._replace(x_grid=grid, y_grid=grid))

    def __call__(self, x: Any) -> Array:
        """The solutions, each to the tolerance."""
        inputs = self._x.read("x", x)
        y = self._room(inputs, self._y.size)
        for part in self._solve(inputs):
            y[part.samples] = part.solved.y
        return self._y.shaped(y, inputs)

    def error(self, x: Any) -> Array:
        """The relative error of each solution that a call gives, estimated on a finer mesh."""
        inputs = self._x.read("x", x)
        errors, function = np.empty(len(inputs.values)), self._function_for(inputs)
        for samples, rows in self._batches(inputs):
            for part in function.solve(rows, samples, measure=True):
                errors[part.samples] = part.errors
        return errors.reshape(inputs.leading)

    def jvp(self, x: Any, dx: Any) -> Array:
        """The derivative at x, times dx. For k directions at each x, dx has an axis k after n."""
        return self._derivative(x, "dx", dx, transposed=False)

    def vjp(self, x: Any, dy: Any) -> Array:
        """The gradient of sum(dy * y) by x. For k of them at each x, dy has an axis k after n."""
        return self._derivative(x, "dy", dy, transposed=True)

    def jacobian(self, x: Any, x_modes: int | None = None, y_modes: int | None = None) -> Array:
        """The derivatives of the first outputs by the first inputs: (n, y_modes, x_modes)."""
        inputs = self._x.read("x", x)
        columns, rows = _modes("x_modes", x_modes, self._x), _modes("y_modes", y_modes, self._y)
        matrices = self._room(inputs, rows, columns)
        # A row takes one adjoint solve, and a column one tangent solve.
        transposed = rows <= columns
        count, size = (rows, self._y.size) if transposed else (columns, self._x.size)

        def units(samples: Array, chosen: slice) -> Array:
            return np.eye(chosen.stop - chosen.start, size, chosen.start)[None]

        self._differentiate(
            inputs, units, count, transposed, matrices if transposed else matrices.mT
        )
        return matrices.reshape(*inputs.leading, rows, columns)

    def residual(self, x: Any, y: Any) -> Array:
        """How far each y is from solving its equation, as an estimate of its relative L2 error."""
        inputs, outputs = self._pairs(x, y)
        sizes = np.empty(len(inputs.values))
        for part in self._residuals(inputs, outputs):
            sizes[part.samples] = part.sizes
        return sizes.reshape(inputs.leading)

    def residual_and_gradients(
        self, x: Any, y: Any, of_x: bool = True
    ) -> tuple[Array, Array | None, Array]:
        """Each residual, its gradient by its x unless `of_x` is false, and that by its y."""
        inputs, outputs = self._pairs(x, y)
        sizes = np.empty(len(inputs.values))
        by_x, by_y = self._room(inputs, self._x.size * of_x), self._room(outputs, self._y.size)
        for part in self._residuals(inputs, outputs):
            sizes[part.samples], by_y[part.samples] = part.sizes, part.by_y()
            if of_x:
                by_x[part.samples] = part.by_x()
        shaped = self._x.shaped(by_x, inputs) if of_x else None
        return sizes.reshape(inputs.leading), shaped, self._y.shaped(by_y, outputs)

    def _is_double(self, rows: Rows) -> bool:
        is_single = rows.values.dtype.kind == "f" and rows.values.dtype.itemsize <= 4
        return self._origin.resolved.dtype == "float64" or not is_single

    def _function_for(self, inputs: Rows) -> Function:
        return self._function(self._is_double(inputs))

    def _room(self, inputs: Rows, *shape: int) -> Array:
        """For a result of each sample."""
        dtype = np.dtype(np.float64 if self._is_double(inputs) else np.float32)
        size = dtype.itemsize * len(inputs.values) * np.prod(shape, dtype=float)
        if size > REMEMBERED_BYTES:
            require_memory(size, "The result", "pass fewer samples at a time")
        return np.empty((len(inputs.values), *shape), dtype)

    def _batches(self, inputs: Rows) -> Iterator[tuple[Array, Array]]:
        count, length = len(inputs.values), self._function_for(inputs).batch
        for start in range(0, count, length):
            samples = np.arange(start, min(count, start + length))
            yield samples, inputs.floats(slice(start, start + length), samples, "x")

    def _key(self, inputs: Rows) -> bytes:
        values = inputs.values
        return values.dtype.str.encode() + xxhash.xxh3_128_digest(np.ascontiguousarray(values).data)

    def _solve(self, inputs: Rows) -> Iterator[Part]:
        """The solutions are remembered, unless they are too many."""
        function, size = self._function_for(inputs), 0
        kept: list[Part] = []
        self._last = b"", []
        with Progress(shown=True).bar("solving", len(inputs.values), delay=5) as bar:
            for samples, rows in self._batches(inputs):
                for part in function.solve(rows, samples):
                    size += part.solved.nbytes
                    kept = [*kept, part] if size <= REMEMBERED_BYTES else []
                    yield part
                bar.update(len(samples))
        if kept:
            self._last = self._key(inputs), kept

    def _derivative(self, x: Any, name: str, given: Any, transposed: bool) -> Array:
        inputs = self._x.read("x", x)
        before, after = (self._y, self._x) if transposed else (self._x, self._y)
        directions, count = before.read(name, given, most_axes=2), len(inputs.values)
        if count != 1 and directions.leading[:1] != (count,):
            raise InputError(
                f"x has {count:,} samples and {name} has shape {np.shape(given)}; give each sample "
                "its own."
            )
        each = len(directions.values) // max(1, count)
        grouped = directions._replace(values=directions.values.reshape(count, each, before.size))
        results = self._room(inputs, each, after.size)

        def chosen(samples: Array, own: slice) -> Array:
            return grouped._replace(values=grouped.values[:, own]).floats(samples, samples, name)

        self._differentiate(inputs, chosen, each, transposed, results)
        return after.shaped(results, directions)

    def _differentiate(
        self,
        inputs: Rows,
        directions: Callable[[Array, slice], Array],
        each: int,
        transposed: bool,
        results: Array,
    ) -> None:
        """Fill `results` with the derivative's first entries, in `each` directions a sample."""
        key, remembered = self._last
        step = max(1, self._function_for(inputs).batch // max(1, each))
        for part in remembered if key == self._key(inputs) else self._solve(inputs):
            for start in range(0, len(part.samples), step):
                samples = part.samples[start : start + step]
                solved = part.solved[start : start + step]
                derivative = solved.vjp if transposed else solved.jvp
                for first in range(0, each, DIRECTIONS_AT_ONCE):
                    own = slice(first, min(each, first + DIRECTIONS_AT_ONCE))
                    products = derivative(directions(samples, own))[..., : results.shape[2]]
                    _require_finite(products, samples)
                    results[samples, own] = products

    def _pairs(self, x: Any, y: Any) -> tuple[Rows, Rows]:
        inputs, outputs = self._x.read("x", x), self._y.read("y", y)
        if len(inputs.values) != len(outputs.values):
            raise InputError(
                f"x has {len(inputs.values):,} samples and y has {len(outputs.values):,}; give one "
                "y for each x."
            )
        return inputs, outputs

    def _residuals(self, inputs: Rows, outputs: Rows) -> Iterator[Residual]:
        function = self._function(self._is_double(inputs) or self._is_double(outputs))
        for samples, rows in self._batches(inputs):
            for part in function.residuals(rows, outputs.floats(samples, samples, "y"), samples):
                _require_finite(part.sizes, part.samples)
                yield part


def _modes(name: str, asked: int | None, layout: Layout) -> int:
    return checked(Annotated[Count, Field(le=layout.size)] | None, name, asked) or layout.size


def _require_finite(results: Array, samples: Array) -> None:
    is_finite = np.isfinite(results).reshape(len(samples), -1).all(1)
    if not is_finite.all():
        raise SolveError(
            f"The linearised equation of sample {samples[is_finite.argmin()]} could not be solved; "
            "check that its solution is unique, and that its numbers are of a usual size."
        )
