"""The other test sets that one fit is scored on: named shifts, changed keys, or other datasets."""

import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from opbench.access.load import Location, load, names_recipe
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.recipes import built_in
from opbench.recipes.files import BUILT_IN, parse_assignment

SHIFTS = "shifts.toml"
NAMES = ("milder", "harder")
KEY = r"\s*[\w.]+\s*="
Asked = Location | Mapping[str, Any]


class Shift(NamedTuple):
    label: str
    dataset: Location
    keys: Mapping[str, Any]

    def load(self) -> Dataset:
        return load(self.dataset, "test", set=self.keys)


def named_shifts(dataset: Location) -> dict[str, dict[str, Any]]:
    path = BUILT_IN / dataset / SHIFTS
    has_some = dataset in built_in() and path.is_file()
    return tomllib.loads(path.read_text(encoding="utf-8")) if has_some else {}


def read_shift(asked: Asked, trained_on: Location) -> Shift:
    """From a name, from [DATASET:]KEY=VALUE,KEY=VALUE, from a dataset, or from a table of keys."""
    if isinstance(asked, Mapping):
        return _with_keys(",".join(f"{k}={v}" for k, v in asked.items()), trained_on, asked)
    if not isinstance(asked, str | os.PathLike):
        raise InputError(
            f"test_on cannot be {asked!r:.80}; give a dataset's name or path, or keys."
        )
    text = os.fspath(asked)
    if text in NAMES:
        if text not in named_shifts(trained_on):
            raise InputError(
                f"{trained_on} ships no {text} shift, as the core datasets do by their names; give "
                "keys to change, as --test-on smoothness=3."
            )
        return Shift(text, trained_on, named_shifts(trained_on)[text])
    parts = re.fullmatch(rf"(?:([^=]+):)?({KEY}.*)", text)
    if parts is None or os.path.exists(text):
        return Shift(text, asked, {})
    assignments = re.split(rf",(?={KEY})", parts[2])
    return _with_keys(text, parts[1] or trained_on, dict(map(parse_assignment, assignments)))


def _with_keys(label: str, dataset: Location, keys: Mapping[str, Any]) -> Shift:
    if not names_recipe(dataset):
        raise InputError(
            f"{dataset} is a store, whose recipe is fixed; name a recipe before the keys, as "
            "--test-on darcy:smoothness=3."
        )
    return Shift(label, dataset, keys)
