"""Libraries that only some features need."""

from importlib.util import find_spec

from opbench.errors import InputError

EXTRAS = {"torch": "torch", "pytorch_optimizer": "torch", "neuralop": "fno"}


def require(module: str, job: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{job} needs {module}; install it, or opbench's {EXTRAS[module]} extra.")
