"""Running a Python file that the user named, with the user's own modules that it imports.

Each file gets its own copy of those modules, compiled from their text as it was read. So two files
may have helpers of one name, and neither an earlier import nor bytecode can hide an edit.
"""

import ast
import builtins
import importlib.util
import sys
import sysconfig
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# Objects of these pass between opbench and the user's code, so even a checkout has one copy.
LIBRARIES = {"opbench", "opbench_datasets", "opbench_generators", "numpy", "scipy", "torch", "jax"}
LIBRARIES |= {"ufl", "basix", "ffcx", "dolfinx", "dolfinx_mpc", "petsc4py", "mpi4py", "pydantic"}


def is_users(spec: ModuleSpec | None) -> bool:
    """Whether a module is Python text that is not of an installed library."""
    if spec is None or _package(spec.name) in LIBRARIES:
        return False
    if spec.origin and not spec.origin.endswith(".py"):
        return False
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return bool(places) and not any(_is_installed(Path(place)) for place in places)


def _is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def _find(name: str, within: Any = None) -> ModuleSpec | None:
    """Where an import would find a module that is not yet imported."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, UserFile))
    return next(filter(None, (finder.find_spec(name, within) for finder in finders)), None)


def files_of(module: str) -> list[Path]:
    """The user's files that importing this module runs first, found without importing it."""
    top, *inner = module.split(".")
    spec = _find(top)
    if spec is None or not is_users(spec):
        return []
    below = spec.submodule_search_locations or []
    files = [Path(spec.origin)] if spec.origin else []
    return files + [file for folder in below for file in _files_below(Path(folder), inner)]


def _files_below(folder: Path, names: list[str]) -> list[Path]:
    files = [folder / "__init__.py"]
    for name in names:
        files += [folder / f"{name}.py", folder / name / "__init__.py"]
        folder /= name
    return [file for file in files if file.is_file()]


def follow_imports(sources: dict[Path, bytes]) -> set[str]:
    """Add the user's files that these import, even inside functions. Returns their packages."""
    waiting, packages = list(sources), set()
    while waiting:
        path = waiting.pop()
        for level, module in _imports(sources[path]):
            if level:
                files = _files_below(path.parents[level - 1], module.split("."))
            elif files := files_of(module):
                packages.add(_package(module))
            for file in set(map(Path.resolve, files)) - sources.keys():
                sources[file] = file.read_bytes()
                waiting.append(file)
    return packages


def _imports(source: bytes) -> Iterator[tuple[int, str]]:
    """The level of each import, which is 0 unless it is relative, and what it may import."""
    with suppress(SyntaxError, ValueError):  # running the file will report that
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                prefix = f"{node.module}." if node.module else ""
                yield from ((node.level, prefix + alias.name) for alias in node.names)


class _TextLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes, owner: "UserFile") -> None:
        super().__init__(name, path)
        self.source, self.owner = source, owner

    def exec_module(self, module: ModuleType) -> None:
        # An import inside a function must find the file's own modules, whenever that is called.
        own_import = self.owner.active()(builtins.__import__)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_import}
        super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class UserFile:
    """A file that runs as if it were a script, so that it finds the modules beside it.

    With `may_share`, it uses the modules that the process has imported already, so that objects and
    settings can pass to it, unless any of its files has changed since the process began.
    """

    def __init__(self, path: Path, may_share: bool = False) -> None:
        self.path, self._may_share, self._is_active = path.resolve(), may_share, False
        self.shared: dict[str, ModuleType] = {}
        self.sources = {self.path: self.path.read_bytes()}
        self._folders = [str(self.path.parent)]  # and those that its code adds to sys.path
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()  # of its modules and packages
        self._module: ModuleType | None = None

    def run(self) -> Any:
        """The file as a module. It is run only once."""
        if self._module is None:
            importlib.invalidate_caches()
            self._find_packages()
            if self._may_share:
                self.shared = self._current_imports()
            known = set(self._names)
            self._run()
            self._find_packages()
            # Its code led to further folders, whose modules the process had imported already.
            if any(
                name not in self._modules and name in sys.modules for name in self._names - known
            ):
                self._modules.clear()
                self._run()
        return self._module

    def _current_imports(self) -> dict[str, ModuleType]:
        import psutil

        helpers, began = self.sources.keys() - {self.path}, psutil.Process().create_time()
        if any(path.stat().st_ctime >= began for path in helpers):
            return {}
        specs = {name: _spec_of(name) for name in self._imported_names()}
        # A package is shared whole, or not at all.
        packages = {
            _package(name)
            for name, spec in specs.items()
            if spec and spec.origin and Path(spec.origin).resolve() in helpers
        }
        return {name: sys.modules[name] for name in specs if _package(name) in packages}

    def has_copy_of(self, module: str) -> bool:
        """Whether the process's module of this name is not the one that this file uses."""
        return module in self._modules and module in sys.modules

    def _find_packages(self) -> None:
        with self.active():
            self._names |= follow_imports(self.sources)

    def _run(self) -> None:
        name = self.path.stem
        while name in sys.modules and not is_users(_spec_of(name)):
            name += "_"
        self._names.add(name)
        with self.active():
            loader = _TextLoader(name, str(self.path), self.sources[self.path], self)
            spec: Any = importlib.util.spec_from_file_location(name, self.path, loader=loader)
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            loader.exec_module(module)
        self._module = module

    @contextmanager
    def active(self) -> Iterator[None]:
        """While this lasts, imports give this file's modules."""
        if self._is_active:
            yield
            return
        outer_path, hidden = sys.path[:], self._take_modules()
        outer_modules = dict(sys.modules)
        sys.modules.update(self._modules)
        sys.path[:0] = self._folders
        sys.meta_path.insert(0, self)
        self._is_active = True
        try:
            yield
        finally:
            self._is_active = False
            sys.meta_path.remove(self)
            added = [folder for folder in sys.path if folder not in outer_path + self._folders]
            self._folders = added + self._folders
            self._modules = self._take_modules(leaving=outer_modules)
            sys.modules.update(hidden)
            sys.path[:] = outer_path

    def _take_modules(self, leaving: Container[str] = ()) -> dict[str, ModuleType]:
        """Remove from sys.modules whatever has the name of one of this file's."""
        names = [n for n in self._imported_names() if n not in leaving and n not in self.shared]
        return {name: sys.modules.pop(name) for name in names if is_users(_spec_of(name))}

    def _imported_names(self) -> list[str]:
        return [name for name in list(sys.modules) if _package(name) in self._names]

    def find_spec(self, name: str, within: Any = None, target: Any = None) -> ModuleSpec | None:
        """Python asks this of every new import, while the file is active."""
        spec = _find(name, within)
        if spec is None or not is_users(spec):
            return spec
        self._names.add(_package(name))
        if spec.origin:
            path = Path(spec.origin).resolve()
            source = self.sources.setdefault(path, path.read_bytes())
            spec.loader = _TextLoader(name, spec.origin, source, self)
        return spec

    def contents(self) -> list[Any]:
        """The file's lines, and then each module's. Their folder and line endings do not count."""
        lines = {path: text.decode("latin-1").splitlines() for path, text in self.sources.items()}
        own = lines.pop(self.path)
        return [*own, *sorted([path.name, *text] for path, text in lines.items())]

    def texts(self) -> dict[str, str]:
        """The file and its modules in the same folder, by their paths from there."""
        folder = self.path.parent
        return {
            path.relative_to(folder).as_posix(): source.decode("utf-8-sig", "replace")
            for path, source in sorted(self.sources.items())
            if path.is_relative_to(folder)
        }


def _package(module: str) -> str:
    return module.partition(".")[0]


def _spec_of(name: str) -> ModuleSpec | None:
    return getattr(sys.modules[name], "__spec__", None)
