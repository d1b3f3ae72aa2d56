"""The result of one fit, and the files of them: one JSON object a line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from opbench.noise import Noise
from opbench.recipes.files import BUILT_IN
from opbench.scoring import Score
from opbench.values import Value

SHIPPED = "results.jsonl"
SHIPPED_RATES = "rates.jsonl"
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


class Result(Value):
    model: str
    origin: Literal["baseline", "model", "self-reported"]
    setting: Setting
    repeat: int
    seed: int  # of the training set, its noise and the model
    arguments: dict[str, Any] = Field(default_factory=dict)
    score: Score | None = None
    projected: Score | None = None  # after max(prediction, obstacle)
    failure: str | None = None
    parameters: int | None = None
    converged: bool = True
    budget: int | None = None
    steps: int | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    versions: dict[str, str] = Field(default_factory=dict)
    command: str | None = None

    @property
    def line(self) -> str:
        return self.model_dump_json(exclude_defaults=True) + "\n"


def read_results(path: Path) -> Iterator[Result]:
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValidationError):  # a run that was killed may leave half a line
            yield Result.model_validate_json(line)


def shipped_results(file: str = SHIPPED) -> list[Result]:
    paths = sorted(BUILT_IN.glob(f"*/{file}"))
    return [result for path in paths for result in read_results(path)]
