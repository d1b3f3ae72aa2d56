"""A recipe's equation, with its constants, its domain and its boundary conditions, in sentences."""

from typing import Any, NamedTuple

from opbench.base.prose import Prose, citation, joined, listed, maths, number, quoted, words
from opbench.recipes import Resolved
from opbench.recipes.resolved import BOX
from opbench.store.origin import Generated


class Equation(NamedTuple):
    name: str
    formulas: tuple[str, ...]  # in LaTeX, as are the symbols
    symbols: dict[str, str]  # of the recipe's keys
    input: str = "a"  # the symbol of an input that has no name
    natural: Prose | str = "there is no flux"  # what holds on a wall that is given no values
    periodic: str = ""  # what else holds on the torus
    paper: str | None = None


SOURCE, FORCING = {"source": "f", "f": "f", "a": "a"}, {"forcing": "f"}
DARCY = Equation(
    "Darcy flow",
    (r"-\mathrm{div}(a \nabla u) = f",),
    SOURCE,
    periodic=", and the source and the solution have mean zero",
)
EQUATIONS = {
    "darcy": DARCY,
    "darcy-flux": DARCY._replace(formulas=(*DARCY.formulas, r"\mathrm{flux} = -a \nabla u")),
    "reaction-diffusion": Equation(
        "the reaction-diffusion equation", (r"-\mathrm{div}(a \nabla u) + u^3 = f",), SOURCE
    ),
    "helmholtz": Equation(
        "the Helmholtz equation",
        (r"-\Delta u - (\omega / c)^2 u = f",),
        SOURCE | {"omega": r"\omega", "c": "c"},
        natural=Prose("∂u/∂n = i (ω/c) u", r"$\partial u / \partial n = i (\omega / c) u$"),
    ),
    "elasticity": Equation(
        "linear elasticity in plane stress",
        (r"\mathrm{div} \, \sigma(u) = 0",),
        {
            "young": r"\textrm{Young's modulus } E",
            "poisson": r"\textrm{Poisson's ratio } \nu",
            "tension": r"\textrm{the outward traction } p",
            "pulled": r"\textrm{the pulled part}",
        },
        natural="there is no traction but on the pulled part",
    ),
    "obstacle": Equation(
        "the obstacle problem",
        (
            r"u \geq \varphi",
            r"A u \geq f",
            r"(u - \varphi)(A u - f) = 0",
            r"A u = -\mathrm{div}((k + m / (1 + |\nabla u|^2)) \nabla u) + r u",
        ),
        SOURCE | {"diffusion": "k", "nonlinearity": "m", "reaction": "r"},
        input=r"\varphi",
        paper="schwab2023deep",
    ),
    "burgers": Equation(
        "the Burgers equation", (r"u_t + u u_x = \nu u_{xx} + f",), FORCING | {"viscosity": r"\nu"}
    ),
    "navier-stokes": Equation(
        "the Navier-Stokes equations in vorticity form",
        (
            r"w_t + u \cdot \nabla w = \nu \Delta w + f",
            r"-\Delta \psi = w",
            r"u = (\psi_y, -\psi_x)",
        ),
        FORCING | {"viscosity": r"\nu"},
    ),
    "allen-cahn": Equation(
        "the Allen-Cahn equation",
        (r"u_t = \epsilon^2 \Delta u + u - u^3 + f",),
        FORCING | {"width": r"\epsilon"},
    ),
    "kuramoto-sivashinsky": Equation(
        "the Kuramoto-Sivashinsky equation",
        ("u_t + u u_s + u_{ss} + u_{ssss} = f", "s = L x"),
        FORCING | {"length": "L"},
    ),
    "regression": Equation(
        "regression of a fixed Fourier series with random signs",
        (r"G \in H^s",),
        {"smoothness": "s", "norm": r"\textrm{its norm there}"},
        input="x",
        paper="reinhardt2024statistical",
    ),
    "singular-values": Equation(
        "a map of singular values",
        (r"A = U S V^T \mapsto U f(S) V^T",),
        {"function": "f(x)"},
        input="A",
        paper="schwab2023deep",
    ),
}
# The keys of a problem that other sentences give.
TOLD_APART = ("kind", "boundary", "dirichlet", "horizon", "frames", "warm_up")
BOXES = {1: "the unit interval", 2: "the unit square", 3: "the unit cube"}
SHAPES = {
    "square": "the unit square",
    "lshape": "the unit square without its upper right quarter",
    "plate": "the unit square with a central hole of radius 0.2",
    "disk": "the largest disk in the unit square",
}


def value(given: Any) -> Prose:
    """A number, or else a recipe's formula as it is written."""
    try:
        return maths(number(float(given)))
    except (TypeError, ValueError):
        return quoted(str(given))


def input_symbol(resolved: Resolved) -> Prose | None:
    known = EQUATIONS.get(resolved.problem["kind"])
    return maths(known.input) if known else None


def sentences(origin: Generated) -> list[Prose]:
    resolved = origin.resolved
    keys = resolved.problem | resolved.formulas
    if equation := EQUATIONS.get(origin.problem):
        statement = words(equation.name) + (citation(equation.paper) if equation.paper else "")
        statement += ", " + joined(map(maths, equation.formulas), ", ")
        named = {symbol: key for key, symbol in equation.symbols.items() if key in keys}
        symbols = {key: maths(symbol) for symbol, key in named.items()}
    else:
        equation = Equation("", (), {}, natural="the natural condition of the weak form holds")
        statement = quoted(origin.problem.partition("@")[0]) + ", which is not built into opbench"
        symbols = {key: quoted(key) for key in keys if key not in TOLD_APART}
    if symbols:
        statement += ", with " + listed(symbols[key] + " = " + value(keys[key]) for key in symbols)
    said = ["The problem is " + statement + "."]
    return said + _domain(resolved, equation) if resolved.is_discretised else said


def _domain(resolved: Resolved, equation: Equation) -> list[Prose]:
    shape = resolved.domain.shape if resolved.domain else BOX
    name = BOXES[resolved.dim] if shape == BOX else SHAPES.get(shape, "that of a given mesh")
    if resolved.y.fields[0].space.as_functions().is_periodic:
        return [words(f"The domain is {name}, with periodic boundaries{equation.periodic}.")]
    given = resolved.problem.get("dirichlet") or {}
    parts = [value(given[part]) + " on the part " + quoted(part) for part in given]
    vanishes = resolved.problem.get("boundary") == "dirichlet"
    rest = words("the solution is zero") if vanishes else Prose() + equation.natural
    if not parts:
        return [f"The domain is {name}, and on its boundary " + rest + "."]
    return [
        f"The domain is {name}, and on its boundary the solution is " + listed(parts) + ".",
        "On any other part " + rest + ".",
    ]
