"""What scoring gives."""

import operator

from pydantic import Field

from opbench.base.tables import facts_as_html
from opbench.values import Value


class Score(Value):
    """Means over the test samples. Intervals are 95% bootstrap ones, for test sampling alone."""

    mse: float  # of the squared Y-norm of the error: the L2(gamma) risk
    mse_interval: tuple[float, float]
    mse_floor: float  # what the truth itself scores in this form, grid and precision
    relative_l2: float
    relative_l2_interval: tuple[float, float]
    relative_l2_floor: float
    relative_h1: float | None = None  # in a basis, in the papers' norm of the modes' indices
    relative_h1_usual: float | None = None  # for waves, in the norm of u and its gradient
    # Of the equation, on the first samples. It needs no label, and tracks the relative L2 error.
    residual: float | None = None
    residual_floor: float | None = None
    # For obstacles:
    violation: float | None = None  # the deepest that a prediction lies below its obstacle
    contact_overlap: float | None = None  # intersection over union with the true contact set
    relative_l2_centred: float | None = None  # with each function's mean removed
    # In time, where the errors above are those of all the frames together:
    frame_errors: tuple[float, ...] = Field((), exclude_if=operator.not_)  # relative, in L2
    vrmse: float | None = Field(None, exclude_if=lambda value: value is None)  # as The Well has it
    band_errors: dict[str, float] = Field(default_factory=dict, exclude_if=operator.not_)
    # With several outputs, each one's own score. The figures above then divide each by its norm.
    fields: dict[str, "Score"] = Field(default_factory=dict, exclude_if=operator.not_)
    # For each test sample, in order. Files of results leave them out.
    squared_errors: tuple[float, ...] = Field((), exclude=True, repr=False)
    relative_errors: tuple[float, ...] = Field((), exclude=True, repr=False)

    def __repr__(self) -> str:
        return f"<opbench.Score: relative L2 error {self.relative_l2:.3e}, MSE {self.mse:.3e}>"

    def _repr_html_(self) -> str:
        return facts_as_html("opbench.Score", self._figures())

    def __str__(self) -> str:
        lines = [f"{label:<26} {text}" for label, text in self._figures().items()]
        note = "Intervals are 95%, for test sampling only. A floor is what the truth scores."
        return "\n".join([*lines, note])

    def _figures(self) -> dict[str, str]:
        def in_full(name: str) -> str:
            value, floor = getattr(self, name), getattr(self, f"{name}_floor")
            low, high = getattr(self, f"{name}_interval")
            return f"{value:.3e}  [{low:.3e}, {high:.3e}]  floor {floor:.1e}"

        extras = {
            "Relative H1 error": self.relative_h1,
            "Relative H1, usual norm": self.relative_h1_usual,
            "Relative L2, mean removed": self.relative_l2_centred,
            "Constraint violation": self.violation,
            "Contact-set overlap": self.contact_overlap,
            "VRMSE": self.vrmse,
        }
        if len(self.frame_errors) > 1:
            first, *_, last = self.frame_errors
            extras |= {"Relative L2, first frame": first, "Relative L2, last frame": last}
        extras |= {f"Wavenumbers {band}": error for band, error in self.band_errors.items()}
        figures = {
            "Mean squared Y-norm error": in_full("mse"),
            "Relative L2 error": in_full("relative_l2"),
        }
        figures |= {label: f"{value:.3e}" for label, value in extras.items() if value is not None}
        if self.residual is not None:
            figures["Residual"] = f"{self.residual:.3e}{'':26}floor {self.residual_floor:.1e}"
        for name, own in self.fields.items():
            figures[f"Relative L2 error of {name}"] = f"{own.relative_l2:.3e}"
        return figures
