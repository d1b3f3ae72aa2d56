"""A source of samples whose outputs are given in another frame of the same span."""

from dataclasses import replace

from opbench.errors import InputError, unknown
from opbench.loader.observations import Observations, Source
from opbench.spaces import FRAMES, Basis, Space
from opbench.values import Array, explained

ORTHONORMAL = "orthonormal"


class _Reframed:
    def __init__(self, source: Source, frame: Space) -> None:
        self.source, metadata = source, source.metadata
        spaces = metadata.spaces.model_copy(update={"y": frame})
        self.metadata = metadata.model_copy(update={"spaces": spaces})

    def read(self, split: str, name: str, samples: Array) -> Array:
        rows = self.source.read(split, name, samples)
        if name in ("x", "y_field"):
            return rows
        in_span = self.source.metadata.spaces.y.to_span(rows)
        return self.metadata.spaces.y.from_span(in_span).astype(rows.dtype)


def reframed(observations: Observations, kind: str) -> Observations:
    if kind != ORTHONORMAL and kind not in FRAMES:
        raise unknown("frame", kind, [ORTHONORMAL, *FRAMES])
    frame = observations.metadata.spaces.y.span
    if kind != ORTHONORMAL:
        needed = FRAMES[kind].span_kind
        if not isinstance(frame, Basis) or frame.model_dump()["kind"] != needed:
            can = isinstance(frame, Basis) and frame.is_periodic
            remedy = f"generate them with output.kind = {kind}" if can else "use them as they are"
            raise InputError(
                f"The {kind} frame has the span of a {needed} basis, and these outputs have "
                f"another; {remedy}."
            )
        with explained("output"):
            frame = FRAMES[kind].over(frame)
    if frame == observations.metadata.spaces.y:
        return observations
    return replace(observations, source=_Reframed(observations.source, frame))
