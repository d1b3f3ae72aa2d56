"""The ways onto a leaderboard: a function, a Python file, or saved predictions."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opbench.base.userfiles import UserFile, is_users
from opbench.errors import InputError
from opbench.ranking import identity

Fit = Callable[..., Callable[[Any], Any]]
Models = str | Fit | Sequence[str | Fit] | Mapping[str, str | Fit]

PLACEHOLDERS = ("n", "sigma", "repeat", "grid")
NAMING = "NAME=FILE.py:fit, or in Python as {NAME: fit}"


@dataclass(frozen=True)
class Function:
    fit: Fit
    files: set[Path] = field(default_factory=set)  # of the user's modules that its fits imported

    def digest(self) -> str:
        return identity.digest(self.fit)

    @contextmanager
    def running(self, arguments: Mapping[str, Any]) -> Iterator[Fit]:
        before = set(sys.modules)
        yield self.fit
        specs = (
            getattr(sys.modules[name], "__spec__", None) for name in sys.modules.keys() - before
        )
        self.files.update(
            Path(spec.origin) for spec in specs if spec and spec.origin and is_users(spec)
        )


@dataclass(frozen=True)
class FunctionInFile:
    file: UserFile
    name: str

    def digest(self) -> str:
        # Running it shows which modules it uses. If it crashes, its fits will be failed rows.
        with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
            self.file.run()
        return identity.digest([self.name, self.file.contents(), self.file.shared])

    @property
    def files(self) -> set[Path]:
        return set(self.file.sources)

    @contextmanager
    def running(self, arguments: Mapping[str, Any]) -> Iterator[Fit]:
        fit = getattr(self.file.run(), self.name)
        for key, value in arguments.items():
            if self.file.has_copy_of(module := getattr(value, "__module__", "")):
                raise InputError(
                    f"The argument {key} is of the module {module} as this process imported it, "
                    "and the model has a newer or another one; start Python again, or pass a plain "
                    "value."
                )
        with self.file.active():
            yield fit


Entrant = Function | FunctionInFile


def name_models(models: Models) -> dict[str, Entrant]:
    """Each model is a `fit` function, or FILE.py:fit, or NAME=FILE.py:fit."""
    if isinstance(models, Mapping):
        return {name: _entrant(model)[1] for name, model in models.items()}
    listed = [models] if isinstance(models, str) or callable(models) else models
    entrants = [_entrant(model) for model in listed]
    if len(dict(entrants)) < len(entrants):
        raise InputError(f"Two models have the same name; give each its own, as {NAMING}.")
    return dict(entrants)


def _entrant(model: str | Fit) -> tuple[str, Entrant]:
    if callable(model):
        return getattr(model, "__name__", "model"), Function(model)
    match = re.fullmatch(r"(?:(.+)=)?(.+\.py)(?::(\w+))?", os.fspath(model))
    if not match:
        raise InputError(f"{model} does not name a model; write FILE.py:fit.")
    name, path, function = match[1], Path(match[2]).expanduser(), match[3] or "fit"
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the path.")
    default = path.stem if function == "fit" else f"{path.stem}:{function}"
    return name or default, FunctionInFile(UserFile(path, may_share=True), function)


@dataclass(frozen=True)
class SavedFile:
    path: str
    values: dict[str, float]

    def is_for(self, **wanted: float | None) -> bool:
        return all(
            f"{value:.3g}" == f"{wanted[key] or 0:.3g}" if key == "sigma" else value == wanted[key]
            for key, value in self.values.items()
        )


def find_saved(name: str, pattern: str, varying: Sequence[str]) -> list[SavedFile]:
    """The files that match a pattern, with the numbers that stand for its placeholders."""
    parts = re.split(rf"\{{({'|'.join(PLACEHOLDERS)})\}}", os.path.expanduser(pattern))
    texts, keys = parts[::2], parts[1::2]
    if lacking := [key for key in varying if key not in keys]:
        key = lacking[0]
        raise InputError(
            f"The pattern of {name} has no {{{key}}}, so it cannot tell the runs apart; add that, "
            "or ask for the one value that it was made with."
        )
    number = r"(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
    paths = sorted(glob.glob("*".join(map(glob.escape, texts))))
    matches = (re.fullmatch(number.join(map(re.escape, texts)), path) for path in paths)
    return [
        SavedFile(m[0], dict(zip(keys, map(float, m.groups()), strict=True))) for m in matches if m
    ]
