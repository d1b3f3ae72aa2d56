"""Frames that are not orthonormal (Reinhardt, Wang and Zech, section 3.1).

    decode(c) = sum of c_j psi_j,   encode(f) = (<P f, dual psi_j>)_j

where P is the orthogonal projection onto the span. Each frame is tied to an orthonormal basis of
its span, where noise is drawn and scores are taken, so that neither depends on the frame.
"""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from opbench.spaces.base import BoxSpace, Space
from opbench.spaces.grid import GridSize
from opbench.values import Array


class Frame(BoxSpace):
    span_kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def over(cls, span: Space) -> Self:
        """The frame with this span."""

    @abstractmethod
    def analyse(self, coordinates: Array) -> Array:
        """The inner products with the frame's elements, of functions given in the span's basis."""

    @abstractmethod
    def decode_dual(self, coefficients: ArrayLike, size: GridSize) -> Array:
        """Like `decode`, with the elements of the dual frame."""

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest |analyse(f)| / |f| on the span, as in the paper's (3.2)."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        rank = self.span.modes
        if rank <= 64:
            squares = np.linalg.eigvalsh(self.to_span(self.analyse(np.eye(rank))))
        else:
            operator = LinearOperator(
                (rank, rank), lambda f: self.to_span(self.analyse(f.reshape(1, -1))), dtype=float
            )
            start = np.random.default_rng(0).normal(size=rank)
            squares = eigsh(operator, 2, which="BE", v0=start, ncv=60, tol=1e-9)[0]
        return float(np.sqrt(squares.min())), float(np.sqrt(squares.max()))
