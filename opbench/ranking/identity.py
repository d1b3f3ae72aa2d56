"""A digest of what a function would do: its code, and the values and code that it refers to.

It leaves out the rest of the function's file, so that a script can be edited to resume its run.
"""

import dis
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from copyreg import dispatch_table
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
import xxhash

from opbench.base.arrayfiles import to_numpy
from opbench.base.userfiles import files_of, follow_imports, is_users


def digest(root: object) -> str:
    hasher, waiting = xxhash.xxh3_64(), [root]
    seen: dict[int, tuple[int, object]] = {}  # it keeps each object, so that no id is used twice
    while waiting:
        item = waiting.pop()
        if type(item) is bytes:
            hasher.update(item)
        elif type(item) in (str, int, float, complex, bool, NoneType):
            hasher.update(f"{item!r};".encode())
        elif id(item) in seen:
            hasher.update(f"@{seen[id(item)][0]};".encode())
        else:
            seen[id(item)] = len(seen), item
            try:
                parts = _parts(item)
            except Exception:  # as for an open file, which has no state that can be asked for
                parts = [type(item)]
            waiting += [len(parts), *parts]
    return hasher.hexdigest()


def _parts(item: Any) -> list[Any]:
    match item:
        case list() | tuple():
            return [type(item), *item]
        case set() | frozenset():
            return sorted(item, key=repr)
        case dict() | MappingProxyType():
            return [type(item), *item.keys(), *item.values()]
        case MethodType() | staticmethod() | classmethod():
            return [item.__func__, getattr(item, "__self__", None)]
        case property():
            return [item.fget]
        case cached_property():
            return [item.func]
        case CodeType():
            return [item.co_code, item.co_consts, item.co_names, *_imported_by(item)]
        case FunctionType():
            return _function_parts(item)
        case ModuleType():
            return [item.__name__, _members(item) if is_users(item.__spec__) else None]
        case type():
            is_own = _is_own(item.__module__)
            return [item.__qualname__, (item.__bases__, _members(item)) if is_own else None]
    return _object_parts(item)


def _is_own(name: str | None) -> bool:
    """Whether a module is the user's. A script and a notebook have no spec."""
    spec = getattr(sys.modules.get(name or ""), "__spec__", None)
    return spec is None or is_users(spec)


def _members(owner: Any) -> dict[str, Any]:
    """Without what Python adds, such as paths and line numbers."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    }


def _function_parts(function: FunctionType) -> list[Any]:
    cells = []
    for cell in function.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # the variable has no value yet
            cells.append(None)
    code, namespace = function.__code__, function.__globals__
    if not _is_own(namespace.get("__name__")):
        return [function.__qualname__, _folder_digest(Path(code.co_filename).parent), cells]
    used = {name: namespace[name] for name in _names_in(code) if name in namespace}
    return [code, function.__defaults__, function.__kwdefaults__, vars(function), cells, used]


def _names_in(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _imported_by(code: CodeType) -> list[bytes]:
    """The text of the user's modules that this code imports when it runs."""
    modules = [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
    # `from package import module` names the module apart.
    names = [f"{module}.{name}" for module in filter(None, modules) for name in code.co_names]
    sources = {file: file.read_bytes() for name in names for file in files_of(name)}
    follow_imports(sources)
    return sorted(sources.values())


@cache
def _folder_digest(folder: Path) -> str:
    """A library's function stands for the files beside it."""
    return xxhash.xxh3_64_hexdigest(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


def _object_parts(item: Any) -> list[Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor):
        return [to_numpy(item.to_dense().resolve_conj())]
    if isinstance(item, np.ndarray) and not item.dtype.hasobject:
        return [item.shape, item.dtype.str, item.tobytes()]
    # A decorator, such as a cache or a compiler, names the function that it wraps.
    wrapped = inspect.getattr_static(item, "__wrapped__", None)
    if wrapped is not None:
        return [type(item), wrapped]
    # What copying it would need. A function of a compiled library gives its name.
    state = item.__reduce_ex__(4) if type(item) not in dispatch_table else repr(item)
    if isinstance(state, str):
        return [state]
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def file_digests(paths: Iterable[str | Path]) -> dict[str, str]:
    """Of those files that exist, by their paths from the working folder."""
    files = (Path(os.path.relpath(path)) for path in paths)
    return {str(f): xxhash.xxh3_64_hexdigest(f.read_bytes()) for f in files if f.is_file()}
