"""The same samples and noise with other outputs: one field of them, or in another frame."""

from dataclasses import dataclass, replace

from opbench.errors import InputError, unknown
from opbench.loader.observations import Observations, Reader
from opbench.spaces import FRAMES, Side, Space
from opbench.store import Metadata
from opbench.values import Array, explained

ORTHONORMAL = "orthonormal"


@dataclass
class _OneField:
    reader: Reader
    metadata: Metadata
    name: str

    def rows(self, split: str, role: str, samples: Array) -> Array:
        rows, whole = self.reader.rows(split, role, samples), self.reader.metadata.y
        side = whole.nodal if role == "y_field" else whole
        return rows[:, side.columns[self.name]] if side and role != "x" else rows


def one_field(observations: Observations, name: str) -> Observations:
    """Alone, a field has its own norm, and so its noise and its signal are in its own units."""
    whole = observations.metadata
    field = whole.y[name]
    if len(whole.y.fields) == 1:
        return observations
    metadata = whole.but(
        y=Side.of(field.but(unit=1.0, l2_unit=None)),
        noise=whole.noise.times(field.unit),
        signal=field.unit,
        l2_signal=field.l2_unit,
    )
    reader = _OneField(observations.reader, metadata, name)
    return replace(observations, reader=reader, noise=observations.noise.times(field.unit))


@dataclass
class _Reframed:
    reader: Reader
    metadata: Metadata

    def rows(self, split: str, role: str, samples: Array) -> Array:
        rows = self.reader.rows(split, role, samples)
        if role in ("x", "y_field"):
            return rows
        return self.metadata.y.convert(rows, self.reader.metadata.y).astype(rows.dtype)


def _frame(kind: str, space: Space) -> Space:
    if kind == ORTHONORMAL:
        return space.span
    needed = FRAMES[kind].span_kind
    if space.span.model_dump()["kind"] != needed:
        can = space.has_grids and not space.own_grid and space.on_box().is_periodic
        remedy = f"generate them with output.kind = {kind}" if can else "use them as they are"
        raise InputError(
            f"The {kind} frame has the span of a {needed} basis, and these outputs have "
            f"another; {remedy}."
        )
    with explained("output"):
        return FRAMES[kind].over(space.span)


def reframed(observations: Observations, kind: str) -> Observations:
    if kind != ORTHONORMAL and kind not in FRAMES:
        raise unknown("frame", kind, [ORTHONORMAL, *FRAMES])
    metadata = observations.metadata
    y = metadata.y.with_spaces(lambda space: _frame(kind, space))
    if y == metadata.y:
        return observations
    return replace(observations, reader=_Reframed(observations.reader, metadata.but(y=y)))
