"""Finding and reading recipes, and changing their keys."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

import opbench_datasets
from opbench.base.limits import MAX_MESH_BYTES, MAX_PROBLEM_BYTES, MAX_RECIPE_BYTES, readable
from opbench.base.userfiles import UserFile
from opbench.errors import InputError, unknown
from opbench.recipes.resolved import Resolution, fingerprint
from opbench.recipes.schema import KEYS, TABLES, NamedInput, Recipe, flatten
from opbench.spaces.shared_meshes import with_own_meshes
from opbench.values import DOTTED_THOUSANDS, explained

BUILT_IN = Path(opbench_datasets.__file__).parent
# The user's own problems, by kind. Only a recipe that this process read adds one, so a store's
# metadata can never cause a file to be run.
PROBLEM_FILES: dict[str, UserFile] = {}
MESH_FILES: dict[str, Path] = {}  # likewise, by the name that a recipe's domain.file is given
SHORTHANDS = {
    "problem": "problem.kind",
    "noise": "noise.kind",
    "sigma": "noise.sigma",
    "noise_level": "noise.level",
    "smoothness": "measure.smoothness",
    "cells": "mesh.cells",
    "degree": "mesh.degree",
}


@cache
def built_in() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in BUILT_IN.glob("*/recipe.toml")))


def is_recipe(name_or_path: str | os.PathLike[str]) -> bool:
    return name_or_path in built_in() or os.fspath(name_or_path).lower().endswith(".toml")


def recipe_name(name_or_path: str | os.PathLike[str]) -> str:
    path = Path(name_or_path)
    return path.absolute().parent.name if path.name == "recipe.toml" else path.stem


def read_recipe(name_or_path: str | os.PathLike[str], changes: Mapping[str, Any] = {}) -> Recipe:
    """The recipe with this name or path, with `changes` on top."""
    path = locate(name_or_path)
    keys = _known_keys(flatten(_read_toml(path)))
    changed = _known_keys(flatten({k: v for k, v in changes.items() if v is not None}))
    if changed.keys() & {"noise.sigma", "noise.level"}:
        keys.pop("noise.sigma", None)
        keys.pop("noise.level", None)
    own_cells = str(keys.get("mesh.cells"))
    if changed.keys() & {"domain.shape", "domain.file"}:
        keys = {key: value for key, value in keys.items() if not key.startswith("domain.")}
    for key, value in changed.items():
        _set(keys, key, value)
    if file := keys.get("domain.file"):
        folder = Path() if "domain.file" in changed else path.parent
        keys["domain.file"] = _name_mesh(folder / Path(str(file)).expanduser())
    if ".py" in str(kind := keys.get("problem.kind")):
        keys["problem.kind"] = _name_file(
            str(kind), Path() if "problem.kind" in changed else path.parent
        )
    tables: dict[str, Any] = {}
    for key, value in keys.items():
        table, _, name = key.partition(".") if "." in key else ("", "", key)
        (tables.setdefault(table, {}) if table else tables)[name] = value
    _check_input_keys(tables.get("inputs", {}))
    with explained():
        recipe = Recipe.model_validate(tables)
    pins_mesh = "mesh.cells" in changed and str(recipe.mesh.cells) != own_cells
    if pins_mesh and "tolerance" not in changed and not shipped_resolution(recipe):
        # Another mesh decides the error, unless a tolerance is asked for along with it.
        return recipe.model_copy(update={"tolerance": None})
    return recipe


def _set(keys: dict[str, Any], key: str, value: Any) -> None:
    """A key within a table's entry, as inputs.a.radius, leaves the entry's other keys alone."""
    if key.count(".") < 2:
        keys[key] = value
        return
    table, entry, inner = key.split(".", 2)
    before = keys.get(f"{table}.{entry}")
    keys[f"{table}.{entry}"] = (before if isinstance(before, dict) else {}) | {inner: value}


def _check_input_keys(inputs: dict[str, Any]) -> None:
    for name, entry in inputs.items():
        known = NamedInput.model_fields
        if isinstance(entry, dict) and (foreign := entry.keys() - known.keys()):
            raise unknown(f"key of inputs.{name}", min(foreign), known)


def _name_mesh(path: Path) -> str:
    """A name that follows the file's content, as the data does, and not its place."""
    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"{path} is larger than {readable(MAX_MESH_BYTES)}; coarsen the mesh.")
        name = f"{path.name}@{xxhash.xxh3_64_hexdigest(path.read_bytes())}"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check domain.file.") from None
    MESH_FILES[name] = path.resolve()
    return name


def shipped_resolution(recipe: Recipe) -> Resolution | None:
    """Built-in recipes come resolved. So do copies with other sizes, seeds or noise, and those that
    write out what resolving chose."""
    asked = recipe.physics()
    for name in built_in():
        own = _built_in_physics(name)
        if all(asked.get(key) == value for key, value in own.items()):
            stored = json.loads((BUILT_IN / name / "resolved.json").read_bytes())
            shipped = Resolution.model_validate(with_own_meshes(stored))
            chosen = shipped.resolved.as_keys() | own
            if all(chosen.get(key) == value for key, value in asked.items()):
                return shipped
    return None


@cache
def _built_in_physics(name: str) -> dict[str, Any]:
    return read_recipe(name).physics()


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE from a command line. The value is TOML, or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text} has no value; write it as KEY=VALUE.")
    try:
        return key.strip(), _parse(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key.strip(), value.strip()


def _name_file(kind: str, folder: Path) -> str:
    """The kind for FILE.py:Class. It follows the file and its own modules, as the data does."""
    file, _, name = kind.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"problem.kind cannot be {kind!r}: name yours as FILE.py:Class.")
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"There is no file {path}; check problem.kind.")
    code = UserFile(path)
    try:
        code.run()  # only that shows which modules it uses
    except (Exception, SystemExit) as error:
        raise InputError(f"Loading {name} from {path} failed: {error!r}.") from error
    if sum(map(len, code.texts().values())) > MAX_PROBLEM_BYTES:
        raise InputError(
            f"A store keeps the text of {path} and of the modules beside it that it imports, up to "
            f"{readable(MAX_PROBLEM_BYTES)}; move the rest into a package."
        )
    kind = f"{name}@{fingerprint(code.contents())}"
    PROBLEM_FILES[kind] = code
    return kind


def locate(name_or_path: str | os.PathLike[str]) -> Path:
    if name_or_path in built_in():
        return BUILT_IN / name_or_path / "recipe.toml"
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    if is_recipe(name_or_path):
        raise InputError(f"There is no recipe file {path}; check the path.")
    raise unknown("recipe", os.fspath(name_or_path), built_in())


def _parse(text: str) -> dict[str, Any]:
    # Left as text, an ambiguous 10.000 is refused where a whole number is wanted.
    return tomllib.loads(
        text, parse_float=lambda word: word if DOTTED_THOUSANDS.fullmatch(word) else float(word)
    )


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise InputError(f"{path} is too large to be a recipe; give a short TOML file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return _parse(text)
    except (ValueError, RecursionError) as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        comma = re.search(r"\d,\d", line)
        remedy = (
            "write numbers with a decimal point and no comma"
            if comma
            else f"correct the line {line!a:.100}"
        )
        raise InputError(f"{path} is not valid TOML: {error}; {remedy}.") from None


def _known_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    spelt = {SHORTHANDS.get(key, key): value for key, value in keys.items()}
    for key in spelt:
        if key in (*TABLES, "inputs"):
            raise InputError(f"{key} is a table; set one of its keys, as {key}.KEY.")
        if key not in KEYS and key.partition(".")[0] not in ("problem", "inputs"):
            raise unknown("key", key, [*KEYS, "problem.kind", "problem.source"])
    return spelt
