"""The result of one fit, and the files of them: one JSON object a line."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from opbench.errors import InputError
from opbench.recipes.files import BUILT_IN
from opbench.sampling.noise import Noise
from opbench.scoring import Score
from opbench.values import Value

SHIPPED = "results.jsonl"
SHIPPED_RATES = "rates.jsonl"
SHIPPED_TASKS = "tasks.jsonl"  # on other laws, on the inverse problem, and on rollouts
JOURNAL = "runs.jsonl"


class Setting(Value):
    """What two results must share before they can be compared."""

    data_hash: str
    test_seed: int
    n_test: int
    noise: Noise
    n: int
    train_grid: int | None = None
    test_grid: int | None = None
    test_on: str | None = None  # what the user called another test set
    test_hash: str | None = None  # and what tells that apart
    sensors: int | None = None  # along each axis, in the inverse problem
    given: int | None = None  # frames, in a rollout

    @property
    def series(self) -> "Setting":
        """What it shares with the settings of other training sizes."""
        return self.model_copy(update={"n": 0})

    @property
    def task(self) -> str:
        return "inverse" if self.sensors else "rollout" if self.given else "forward"

    @property
    def test_note(self) -> str:
        """How its test differs from the usual one, as the end of a phrase."""
        grid = f", test grid {self.test_grid}" if self.test_grid else ""
        return grid + (f", tested on {self.test_on}" if self.test_on else "")


class Result(Value):
    model: str
    origin: Literal["baseline", "model", "self-reported"]
    setting: Setting
    repeat: int
    seed: int  # of the training set, its noise and the model
    arguments: dict[str, Any] = Field(default_factory=dict)
    code: tuple[str, ...] = ()  # digests of the model: when the run began, and after this fit
    files: dict[str, str] = Field(default_factory=dict)  # digests of the modules that it imported
    reuses_samples: bool = False  # some that an earlier repeat was trained on
    score: Score | None = None
    projected: Score | None = None  # after max(prediction, obstacle)
    failure: str | None = None
    parameters: int | None = None
    converged: bool = True
    budget: int | None = None  # in steps
    budget_name: str | None = None
    device: str = "cpu"
    uses_symmetries: bool = False
    steps: int | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    versions: dict[str, str] = Field(default_factory=dict)
    command: str | None = None

    def as_shipped(self) -> "Result":
        """Without the digests of its code, which serve only to resume."""
        return self.model_copy(update={"code": (), "files": {}})

    @property
    def is_shipped(self) -> bool:
        """A baseline that was fitted on this machine has the digests of its code."""
        return self.origin == "baseline" and not self.code

    @property
    def step_budget(self) -> int | None:
        """The steps that it was allowed, or else those that it took."""
        return self.steps if self.budget is None else self.budget

    @property
    def line(self) -> str:
        return self.model_dump_json(exclude_defaults=True) + "\n"


def read_results(path: Path, on_cut_line: Callable[[str], None] | None = None) -> Iterator[Result]:
    """A run that was killed may leave half a line, which is an error without `on_cut_line`."""
    lines = path.read_bytes().splitlines() if path.is_file() else []
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                yield Result.model_validate_json(line)
        except ValidationError as error:
            first, where = error.errors()[0], f"Line {number} of {path}"
            if first["type"] != "json_invalid" or on_cut_line is None:
                key = ".".join(map(str, first["loc"])) or "the line"
                raise InputError(
                    f"{where} is no result that this opbench can read ({key}: {first['msg']}); "
                    "upgrade opbench, or remove the line."
                ) from None
            on_cut_line(f"{where} is cut short, as by a run that was killed, and is left out.")


def shipped_results(file: str = SHIPPED) -> list[Result]:
    paths = sorted(BUILT_IN.glob(f"*/{file}"))
    return [result for path in paths for result in read_results(path)]
