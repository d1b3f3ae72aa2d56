"""The problems. A new one is a module and an entry in PROBLEMS, a plugin, or a user's file."""

import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from types import ModuleType
from typing import Any, cast

from opbench.base.userfiles import UserFile
from opbench.errors import InputError, unknown
from opbench.recipes import Recipe, Resolved
from opbench.recipes.files import PROBLEM_FILES
from opbench.values import from_table
from opbench_generators.problems.allen_cahn import AllenCahn
from opbench_generators.problems.base import SYSTEM, Definition, Problem
from opbench_generators.problems.base import Unknown as Unknown
from opbench_generators.problems.burgers import Burgers
from opbench_generators.problems.darcy import Darcy, DarcyWithFlux
from opbench_generators.problems.elasticity import Elasticity
from opbench_generators.problems.evolution import EVOLUTION as EVOLUTION
from opbench_generators.problems.evolution import Evolution as Evolution
from opbench_generators.problems.helmholtz import Helmholtz
from opbench_generators.problems.kuramoto_sivashinsky import KuramotoSivashinsky
from opbench_generators.problems.navier_stokes import NavierStokes
from opbench_generators.problems.obstacle import Obstacle
from opbench_generators.problems.reaction_diffusion import ReactionDiffusion
from opbench_generators.problems.regression import Regression
from opbench_generators.problems.singular_values import SingularValues

PROBLEMS: dict[str, type[Definition]] = {
    "darcy": Darcy,
    "darcy-flux": DarcyWithFlux,
    "reaction-diffusion": ReactionDiffusion,
    "helmholtz": Helmholtz,
    "elasticity": Elasticity,
    "obstacle": Obstacle,
    "burgers": Burgers,
    "navier-stokes": NavierStokes,
    "allen-cahn": AllenCahn,
    "kuramoto-sivashinsky": KuramotoSivashinsky,
    "regression": Regression,
    "singular-values": SingularValues,
}


def is_known(kind: str) -> bool:
    return kind in PROBLEMS or kind in PROBLEM_FILES or kind in _plugins().names


def _plugins() -> EntryPoints:
    return entry_points(group="opbench.problems")


def problem_class(kind: str) -> type[Definition]:
    if kind in PROBLEMS:
        return PROBLEMS[kind]
    if kind in PROBLEM_FILES:
        return _from_file(kind, PROBLEM_FILES[kind])
    if "@" in kind:
        raise InputError("This problem is defined in a file; give its recipe, not the store.")
    if not is_known(kind):
        raise unknown("problem", kind, [*PROBLEMS, *_plugins().names])
    try:
        found = _plugins()[kind].load()
    except Exception as error:
        raise InputError(f"Loading {kind} from its package failed: {error!r}.") from error
    return _checked(kind, found)


def _checked(name: str, found: Any) -> type[Definition]:
    is_problem = isinstance(found, type) and issubclass(found, Problem | Evolution)
    if not is_problem or inspect.isabstract(found):
        raise InputError(
            f"{name} is not a problem; derive it from opbench.Problem, and give it forms, or from "
            "opbench.Evolution, and give it a rate."
        )
    return cast(type[Definition], found)


def _is_built_in(method: Any) -> bool:
    return bool(method.__module__.startswith(f"{__name__}."))


@cache
def _from_file(kind: str, code: UserFile) -> type[Definition]:
    """The file's class, with methods in which importlib too finds the file's own modules."""
    name, module = kind.partition("@")[0], code.run()
    if not hasattr(module, name):
        raise InputError(f"{code.path} has no class {name}; check problem.kind.")
    found = _checked(name, getattr(module, name))
    # Ranks that share a mesh send each other the problem, and find its class by these names.
    sys.modules[kind] = home = ModuleType(kind)
    with code.active():
        found.model_rebuild()
        # A problem tells by identity whether a built-in method has been replaced.
        own = [key for key in found.users_methods if not _is_built_in(getattr(found, key))]
        methods = {key: code.active()(getattr(found, key)) for key in own}
        wrapped = type(name, (found,), {"__module__": kind, **methods})
    setattr(home, name, wrapped)
    return wrapped


def make_problem(table: Mapping[str, Any], dim: int) -> Any:
    """The problem that a recipe's [problem] table describes, of whichever method."""
    keys = dict(table)
    problem = problem_class(keys.pop("kind"))
    for key, remedy in problem.misplaced.items():
        if key in keys and key not in problem.model_fields:
            raise InputError(f"A recipe has no key problem.{key}; {remedy}.")
    return from_table(problem, "problem", problem.default_keys(dim) | keys)


def problem_of(recipe: Recipe) -> Any:
    """A domain of its own is never a torus, unless the recipe mistakenly says so."""
    problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    if recipe.domain and isinstance(problem, Problem) and problem.boundary is None:
        return problem.model_copy(update={"boundary": "natural"})
    return problem


def method_of(given: Recipe | Resolved) -> str:
    """How it is resolved and solved."""
    if isinstance(given, Resolved):
        return SYSTEM if given.domain else problem_class(given.problem["kind"]).method
    return str(problem_of(given).method_in(given))
