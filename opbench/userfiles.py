"""Importing a Python file that the user named."""

import importlib.util
import sys
from pathlib import Path
from typing import Any


def import_file(path: Path) -> Any:
    """As if it were run as a script, so that it finds the modules beside it."""
    sys.path.insert(0, str(path.parent))
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
