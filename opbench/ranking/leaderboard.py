"""`opbench.leaderboard`: rank models against the baselines, by training size and noise."""

import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

from opbench import baselines as registry
from opbench.access.describe import describe
from opbench.access.load import Location, names_recipe, short_name
from opbench.base.budgets import STANDARD, Budget
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.loader.blinded import Context
from opbench.ranking import shipped, suite, suite_run
from opbench.ranking.folder import Folder
from opbench.ranking.models import NAMING, Function, Models, name_models
from opbench.ranking.protocol import Protocol, training_sizes
from opbench.ranking.report import FILES, shows_earlier_scores, write_report
from opbench.ranking.resources import require_device, require_room
from opbench.ranking.results import Result, Setting
from opbench.ranking.runner import Runner, score_saved
from opbench.ranking.shifts import Asked, read_shift
from opbench.ranking.standings import Board
from opbench.ranking.tasks import make_task
from opbench.spaces.grid import asked_placement
from opbench.store import Metadata
from opbench.values import Count, checked, several


def leaderboard(
    dataset: Location | list[Location] | tuple[Location, ...],
    models: Models = (),
    *,
    model_args: Mapping[str, Any] | None = None,
    predictions: Mapping[str, str] | None = None,
    centred: bool = False,
    endpoint: bool | None = None,
    transposed: bool | None = None,
    baselines: str | Sequence[str] | None = None,
    sizes: int | Sequence[int] | None = None,
    sigma: float | Sequence[float] | None = None,
    noise_level: float | Sequence[float] | None = None,
    noise: str | None = None,
    repeats: int = 1,
    train_grid: int | None = None,
    test_grids: int | Sequence[int] | None = None,
    test_on: Asked | Sequence[Asked] = (),
    task: str = "forward",
    sensors: int | None = None,
    given: int | None = None,
    budget: str = STANDARD,
    device: str = "cpu",
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    refit: bool = False,
    progress: bool = True,
    command: str | None = None,
) -> Board | suite.Suite:
    """Fit and score models, write the tables and figures to `out`, and return the board.

    Args:
        dataset: A store, or a recipe's name or file. A list of them, or "core" for the core suite,
            is run at one size (by default 1,000) and one noise, and gives a `Suite`.
        models: `fit` functions or "FILE.py:fit", one or several, or a mapping from their names.
        model_args: Keywords for each of those `fit` functions.
        predictions: Names and file patterns, with {n}, {sigma}, {repeat} and {grid} as needed.
        centred: Of those files, as in `score`.
        endpoint: Likewise.
        transposed: Likewise.
        baselines: Their names, "all" or "none". The default is those whose results ship, and the
            NumPy ones where none do.
        sizes: Of the training sets. The default is 100 to 10,000, as far as a store reaches.
        sigma: The noise in the training labels. The default is none.
        noise_level: The same, relative to the signal.
        noise: Its kind.
        repeats: Each draws another training set, noise and model seed.
        train_grid: Show models values on this grid, and hide the coefficients.
        test_grids: Score them on these grids. The default is the training grid.
        test_on: Score each fit on these test sets too: "milder" or "harder" for a core dataset,
            keys to change as {"smoothness": 3}, another dataset, or "DATASET:KEY=VALUE,KEY=VALUE".
        task: "forward", or "inverse" to recover the input from noisy readings of the solution.
            The noise is then the sensors', by default 1% of the signal, and the size is 1,000.
            Or "rollout", to predict a trajectory's later frames from its first ones.
            Among several datasets, those without trajectories then keep the forward task.
        sensors: How many lie along each axis. The default is 8.
        given: How many frames a rollout starts from. The default is 10, or at most half of them.
        budget: "quick", "standard" or "long". It is handed to the models, as `train.budget`.
        device: Handed to the models.
        out: The folder to write. The default is NAME-leaderboard, after the recipe or the store,
            and for a list suite-leaderboard.
        resume: Reuse the successful fits in that folder, where their code has not changed.
        refit: Fit the baselines even where their results ship.
        progress: Report on stderr.
        command: Recorded with each result.
    """
    if isinstance(dataset, list | tuple) or suite_run.is_core(dataset):
        return suite_run.run(leaderboard, dict(locals()))  # so far, those are the arguments
    metadata = describe(dataset)
    fits, patterns = name_models(models), dict(predictions or {})
    entered = [*fits, *patterns]
    if taken := [name for name in entered if [*entered, *registry.names()].count(name) > 1]:
        raise InputError(f"The name {taken[0]} is taken; give that model another, as {NAMING}.")
    posing = make_task(task, metadata, sensors=sensors, given=given)
    sizes = training_sizes(dataset, metadata, sizes, posing.usual_sizes)
    posed = posing.posed_metadata(metadata)
    noises = posing.noises(metadata, sigma, noise_level, noise)
    asked_shifts = [read_shift(each, dataset) for each in several(test_on or ())]
    shifts = {shift.label: shift for shift in asked_shifts}
    if shifts and patterns:
        raise InputError("Saved predictions have one test set; use opbench score, or give --model.")
    repeats, budget = checked(Count, "repeats", repeats), checked(Budget, "budget", budget)
    if repeats > 1 and "@" in metadata.origin.problem and not names_recipe(dataset):
        raise InputError(
            "Repeats draw new data, and this problem is defined in a file; give its recipe, not "
            "the store, or leave out --repeats."
        )
    if train_grid is not None and posed.y.has_values and not posed.x.has_values:
        raise InputError("Readings lie on no grid of the inputs; leave out --train-grid.")
    train_grid, grids = _grids(metadata, train_grid, test_grids)
    placement = asked_placement(centred, endpoint)
    if not patterns and (placement or transposed is not None):
        raise InputError(
            "centred, endpoint and transposed describe saved --predictions; a model says where its "
            "values lie by the grid that it asks on_grid for."
        )
    folder = Folder(out, f"{short_name(dataset)}-leaderboard", Progress(progress))

    context = Context(device=device, budget=budget, progress=progress)
    protocol = Protocol(dataset, max(sizes), context, posing)
    asked = _asked_baselines(baselines, posed)
    for shift in shifts.values():
        protocol.add_test(shift, grids)
    tests = list(itertools.product([None, *shifts], grids))
    cells = {
        (z, n): [protocol.setting(z, n, train_grid, grid, label) for label, grid in tests]
        for z in noises
        for n in sizes
    }
    settings = [setting for cell in cells.values() for setting in cell]
    every_shipped = shipped.of_dataset(metadata)
    reused = [] if refit else shipped.for_run(every_shipped, settings, budget, asked)
    expected = registry.suited_to(posed) if asked is None else []
    if asked is None:
        asked = [name for name, b in registry.BASELINES.items() if not b.needs and b.suits(posed)]
    to_fit = {key: _lacking(asked, cell, reused) for key, cell in cells.items()}
    # A fit gives all the results of its cell, and so replaces those that ship.
    results = [r for r in reused if r.model not in to_fit[r.setting.noise, r.setting.n]]
    fitted = {name: Function(registry.get(name)) for names in to_fit.values() for name in names}
    if not (results or fits or patterns or fitted):
        raise InputError("There is nothing to rank; give --model, --predictions or --baselines.")
    require_device(device, fitted)
    for key, cell in cells.items():
        if fits or to_fit[key]:
            require_room(metadata, cell[-1], to_fit[key])

    left_out = [name for name in expected if name not in asked]
    largest = [cells[z, sizes[-1]][0] for z in noises]
    notices = (
        notice
        for last in largest
        for notice in shipped.elsewhere(_lacking(left_out, [last], results), last, every_shipped)
    )
    for notice in dict.fromkeys(notices):
        folder.progress.say(notice)

    runner = Runner(protocol, folder, resume, command)
    for name, pattern in patterns.items():
        results += score_saved(
            protocol, folder, name, pattern, settings, repeats, placement, transposed
        )
    for z, repeat, n in itertools.product(noises, range(repeats), sizes):
        cell = cells[z, n]
        for name, entrant in fits.items():
            results += runner.enter(name, "model", entrant, dict(model_args or {}), cell, repeat)
        for name in to_fit[z, n]:
            results += runner.enter(name, "baseline", fitted[name], {}, cell, repeat)
    board = Board(metadata, results, folder.open(), expected, every_shipped)
    if not shows_earlier_scores(board):
        folder.set_aside(FILES)
    write_report(board)
    return board


def _lacking(baselines: list[str], cell: list[Setting], results: list[Result]) -> list[str]:
    """Those that have no result in some setting of the cell."""
    covered = {(result.model, result.setting) for result in results}
    return [name for name in baselines if any((name, setting) not in covered for setting in cell)]


def _grids(metadata: Metadata, train: Any, tests: Any) -> tuple[int | None, list[Any]]:
    if train is None and metadata.test_shape:
        train = metadata.y.natural_shape
    if train is None:
        if tests is not None:
            raise InputError("Test grids need a grid to train on; give --train-grid too.")
        return None, [None]
    tests = several(tests) if tests else [metadata.test_shape or train]
    sides = [_side(metadata.of_split("test"), size) for size in tests]
    return _side(metadata, train), sorted(set(sides))


def _side(metadata: Metadata, size: Any) -> int:
    grid = metadata.y.box.grid(size)
    if len(set(grid.shape)) > 1:
        raise InputError("The leaderboard's grids have equal sides; give one number for each.")
    metadata.y.box.require_known_on(grid)
    return grid.shape[0]


def _asked_baselines(baselines: str | Sequence[str] | None, metadata: Metadata) -> list[str] | None:
    if baselines is None:
        return None
    names = list(dict.fromkeys(several(baselines)))
    if names == ["none"]:
        return []
    if names == ["all"]:
        names = registry.suited_to(metadata)
    for name in names:
        registry.check(name)
    return names
