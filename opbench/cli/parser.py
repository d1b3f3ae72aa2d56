"""The commands and their flags. Values stay text here: the library validates them."""

import argparse
import re
from typing import Any, NoReturn

import opbench
from opbench.errors import InputError

DATASET = "a store's path, or a recipe's name or .toml file"


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A flag that is not given is left out, so that the library's default holds.
        super().__init__(**options, argument_default=argparse.SUPPRESS, allow_abbrev=False)
        # Or -1e-3 would be taken for a flag.
        self._negative_number_matcher = re.compile(r"-(\d|\.\d|inf|nan)")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


def make_parser() -> Parser:
    parser = Parser(prog="opbench", description="Datasets for operator learning.")
    parser.add_argument("--version", action="version", version=f"opbench {opbench.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, about: str, within: Any = commands, function: str | None = None) -> Any:
        command = within.add_parser(name, help=about, description=about.capitalize() + ".")
        command.set_defaults(command=function or name)
        return command

    add("list", "show the built-in recipes", function="list_recipes")

    generate = add("generate", "make a dataset, or finish, extend or repair one")
    _recipe_flags(generate)
    generate.add_argument("--out", metavar="PATH", help="the store (default: NAME.zarr)")
    generate.add_argument("--inputs", metavar="FILE", help="label these inputs, and draw none")
    generate.add_argument("--x-key", metavar="NAME", help="their array, if the file has several")
    _placement_flags(generate)
    generate.add_argument("--solver", help="batched (the default where it applies) or dolfinx")
    generate.add_argument("--threads", metavar="N", help="per process (default: its cores)")
    generate.add_argument("--ranks-per-sample", metavar="K", help="split each mesh, with dolfinx")
    _overwrite_flag(generate, "the opbench store at --out")

    info = add("info", "show a dataset's recipe, sizes, errors, noise and proven rate")
    info.add_argument("dataset", help=DATASET)
    info.add_argument("--json", action="store_true", help="print JSON")

    verify = add("verify", "check every digest, and solve some samples again")
    verify.add_argument("store", help="a store's path or URL")
    verify.add_argument("--samples", metavar="N", help="to solve again in each split (default: 4)")
    verify.add_argument("--solver", help="default: dolfinx where it is installed, else batched")

    plot = add("plot", "draw inputs, solutions, observations and the decay of coefficients")
    plot.add_argument("dataset", help=DATASET)
    plot.add_argument("--out", metavar="FILE", help=".png, .pdf, .svg, or .gif for an animation")
    plot.add_argument("--samples", metavar="N", help="how many to draw (default: 3)")
    _noise_flags(plot)

    export = add("export", "write a dataset in another project's layout")
    export.add_argument("dataset", help=DATASET)
    export.add_argument("out", help="a file; for neuraloperator and well, a folder")
    export.add_argument(
        "--format", help="hdf5, npz, neuraloperator, pdebench, fno, well or vtk (default: by OUT)"
    )
    export.add_argument("--grid", metavar="N", type=_grid, help="values on a grid, as 64 or 64x32")
    _placement_flags(export)
    export.add_argument("--dtype", help="float32 or float64 (default: the store's)")
    export.add_argument(
        "--split", help="one split (default: all; for pdebench, fno and vtk, train)"
    )
    export.add_argument("--n", help="the first N training samples")
    export.add_argument("--noisy", action="store_true", help="with the recipe's noise")
    _noise_flags(export)
    _overwrite_flag(export, "the files that it writes")

    card = add("card", "write a dataset card, Croissant metadata and a paragraph of methods")
    card.add_argument("dataset", help=DATASET)
    card.add_argument("--out", metavar="DIR", help="the folder (default: NAME-card)")
    card.add_argument("--licence", "--license", help="of the data, as an SPDX name like CC-BY-4.0")
    card.add_argument("--creator", metavar="NAME", help="who publishes it")
    card.add_argument("--url", help="of the folder in which the data will lie")
    _overwrite_flag(card, "the files that it writes")

    bring = add("import", "make a store of someone else's fields", function="import_fields")
    bring.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        default=[],
        help=".mat, .pt, .h5, .nc, .npz, .npy or .zarr; .msh or .vtu for a mesh; or a folder",
    )
    bring.add_argument("--out", metavar="STORE", required=True, help="the store to write")
    for split in ("train", "val", "test"):
        bring.add_argument(
            f"--{split}", metavar="FILE", nargs="+", help=f"files of {split} samples"
        )
    bring.add_argument("--n-val", metavar="N", help="validation samples to take from train")
    bring.add_argument("--n-test", metavar="N", help="test samples to take from train")
    bring.add_argument("--x-key", metavar="A,B", help="the arrays of inputs")
    bring.add_argument("--y-key", metavar="A,B", help="those of solutions; alone, of trajectories")
    bring.add_argument("--placement", help="points at left (k/N), vertex (k/(N-1)) or centre")
    bring.add_argument("--axes", help="as ntxyc: samples, times, grid and channels; p for points")
    bring.add_argument("--shape", metavar="NxM", type=_grid, help="the grid of flattened fields")
    bring.add_argument("--periodic", action="store_true", help="the fields are periodic")
    _overwrite_flag(bring, "the opbench store at --out")

    score = add("score", "score predictions against the clean test set")
    score.add_argument("dataset", help=DATASET)
    score.add_argument("predictions", help=".npy, .npz, .h5, .pt or .zarr")
    score.add_argument("--form", help="coefficients or grid, where the shape does not tell")
    _reading_flags(score)
    score.add_argument(
        "--residual",
        action=argparse.BooleanOptionalAction,
        help="report the equation's residual (default: for values on a grid)",
    )
    score.add_argument("--json", action="store_true", help="print JSON")

    _leaderboard_flags(add("leaderboard", "rank models against the baselines"))
    _rates_flags(add("rates", "measure convergence rates, beside the proven ones"))

    actions = add("cache", "manage the datasets that are loaded by name")
    actions = actions.add_subparsers(metavar="ACTION", required=True)
    add("list", "show what is cached", actions, "cache_list")
    _recipe_flags(add("fill", "generate a recipe into the cache", actions, "cache_fill"))
    clear = add("clear", "delete cached datasets", actions, "cache_clear")
    clear.add_argument("name", nargs="?", default=None, help="a recipe's name (default: all)")
    return parser


def _recipe_flags(command: Parser) -> None:
    command.add_argument("recipe", help="a name from opbench list, or a .toml file")
    for flag, about in {
        "n": "training samples",
        "n-val": "validation samples",
        "n-test": "test samples",
        "seed": "of the train and val splits",
        "dim": "1, 2 or 3",
        "smoothness": "the Sobolev index of the inputs",
        "tolerance": "the largest label and truncation error",
        "cells": "pin the cells along each axis",
        "degree": "pin the elements' degree",
    }.items():
        command.add_argument(f"--{flag}", help=about)
    _noise_flags(command)
    command.add_argument(
        "--set", metavar="KEY=VALUE", action="append", help="any key of the recipe"
    )


def _leaderboard_flags(command: Parser) -> None:
    command.add_argument(
        "datasets",
        metavar="dataset",
        nargs="+",
        help=f"{DATASET}; several, or core for the core suite, give one table",
    )
    for flag, (metavar, about) in {
        "model": ("[NAME=]FILE.py:fit", "a function fit(train) that returns predict(inputs)"),
        "model-arg": ("KEY=VALUE", "a keyword for those functions"),
        "test-on": ("DATASET", "another law too: milder, harder, or [DATASET:]KEY=VALUE,..."),
        "predictions": ("NAME=PATTERN", "saved files, with {n}, {sigma}, {repeat} and {grid}"),
    }.items():
        command.add_argument(f"--{flag}", metavar=metavar, action="append", help=about)
    _reading_flags(command)
    for flag, about in {
        "baselines": "names, all or none (default: those that ship, or else the NumPy ones)",
        "sizes": "of the training sets (default: 100,300,1000,3000,10000)",
        "sigma": "of the noise in the training labels (default: 0)",
        "noise-level": "or the noise relative to the signal",
        "test-grids": "to score on (default: the training grid)",
    }.items():
        command.add_argument(f"--{flag}", metavar="A,B", type=_listed, help=about)
    command.add_argument("--noise", metavar="KIND", help="white, subgaussian or bounded")
    command.add_argument("--task", help="forward (the default), inverse or rollout")
    command.add_argument("--given", metavar="N", help="frames that start a rollout (default: 10)")
    command.add_argument("--sensors", metavar="N", help="a side, for inverse (default: 8)")
    command.add_argument("--repeats", metavar="N", help="each with new data and seeds (default: 1)")
    command.add_argument("--train-grid", metavar="N", help="show values on this grid alone")
    command.add_argument("--budget", help="of training: quick, standard (the default) or long")
    _fitting_flags(command, "leaderboard")


def _rates_flags(command: Parser) -> None:
    command.add_argument("dataset", help=DATASET)
    for flag, about in {
        "studies": "samples, parameters, outputs or inputs (default: all that apply)",
        "sizes": "of the training sets (default: 100,300,1000,3000,10000)",
    }.items():
        command.add_argument(f"--{flag}", metavar="A,B", type=_listed, help=about)
    command.add_argument("--noise-level", metavar="LEVEL", help="default: the dataset's, or 0.03")
    command.add_argument("--repeats", metavar="N", help="each with new data and seeds (default: 3)")
    _fitting_flags(command, "rates")


def _fitting_flags(command: Parser, folder: str) -> None:
    command.add_argument("--device", help="handed to the models (default: cpu)")
    command.add_argument("--out", metavar="DIR", help=f"the folder (default: NAME-{folder})")
    command.add_argument("--resume", action="store_true", help="reuse the fits in that folder")
    command.add_argument("--refit", action="store_true", help="fit baselines whose results ship")
    command.add_argument("--json", action="store_true", help="print JSON")


def _listed(text: str) -> list[str]:
    items = [item.strip() for item in text.split(",")]
    # 1,000 and 0,001 would otherwise be read as two numbers.
    if any(re.match(r"0\d", item) for item in items[1:]):
        raise argparse.ArgumentTypeError("commas separate values, so write 1000 or 0.001")
    return items


def _placement_flags(command: Parser) -> None:
    command.add_argument("--centred", action="store_true", help="the points are at (k + 1/2)/N")
    command.add_argument(
        "--endpoint",
        action=argparse.BooleanOptionalAction,
        help="they are at k/(N - 1), or if not, at k/N",
    )


def _reading_flags(command: Parser) -> None:
    _placement_flags(command)
    command.add_argument(
        "--transposed",
        action=argparse.BooleanOptionalAction,
        help="saved predictions have their axes in the order z, y, x",
    )


def _noise_flags(command: Parser) -> None:
    command.add_argument("--sigma", help="the size of the noise")
    command.add_argument(
        "--noise-level", metavar="LEVEL", help="or relative to the signal: 0.03 is 3%%"
    )
    command.add_argument("--noise", metavar="KIND", help="white, subgaussian or bounded")


def _overwrite_flag(command: Parser, what: str) -> None:
    command.add_argument("--overwrite", action="store_true", help=f"replace {what}")


def _grid(text: str) -> str | list[str]:
    sides = text.lower().split("x")
    return sides if len(sides) > 1 else text
