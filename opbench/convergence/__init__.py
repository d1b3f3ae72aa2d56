"""`opbench.rates`: measured convergence rates, beside the proven ones."""

import os
from collections.abc import Sequence

from opbench.access.describe import describe
from opbench.access.load import Location, short_name
from opbench.base.progress import Progress
from opbench.convergence.learning import against_parameters, against_samples
from opbench.convergence.report import FILES, Rates
from opbench.convergence.series import AXES, Series
from opbench.convergence.truncation import Truncations
from opbench.errors import InputError, unknown
from opbench.loader.blinded import Context
from opbench.ranking.folder import Folder
from opbench.ranking.protocol import Protocol, training_sizes
from opbench.ranking.resources import require_device
from opbench.ranking.results import SHIPPED_RATES, shipped_results
from opbench.ranking.runner import Runner
from opbench.values import Count, Positive, checked, several

NOISE_LEVEL = 0.03  # where the dataset has no noise of its own


def rates(
    dataset: Location,
    *,
    studies: str | Sequence[str] | None = None,
    sizes: Sequence[int] | None = None,
    noise_level: float | None = None,
    repeats: int = 3,
    device: str = "cpu",
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    refit: bool = False,
    progress: bool = True,
    command: str | None = None,
) -> Rates:
    """Measure how errors fall, write a table and a figure to `out`, and return the measurements.

    Args:
        dataset: A generated store, or a recipe's name or file.
        studies: Any of "samples", "parameters", "outputs" and "inputs". The default is all that
            apply. The first two fit models, and apply only where a theorem gives a rate.
        sizes: Of the training sets. The default is 100 to 10,000, as far as a store reaches. The
            study of parameters uses the largest.
        noise_level: In the study of samples, relative to the signal. The default is the dataset's.
        repeats: Each draws other samples, noise and model seeds.
        device: Handed to the models.
        out: The folder to write. The default is NAME-rates, after the recipe or the store.
        resume: Reuse the fits in that folder.
        refit: Fit the models even where their results ship.
        progress: Report on stderr.
        command: Recorded with each fit.
    """
    metadata = describe(dataset)
    resolved = metadata.origin.generated(
        "No rate is proven for imported data, and it cannot be solved again; opbench "
        "leaderboard gives the models' slopes."
    ).resolved
    asked = list(AXES) if studies is None else several(studies)
    for study in asked:
        if study not in AXES:
            raise unknown("study", study, AXES)
    sizes, repeats = training_sizes(dataset, metadata, sizes), checked(Count, "repeats", repeats)
    level = checked(Positive | None, "noise_level", noise_level)
    level = level or metadata.noise_level(metadata.noise) or NOISE_LEVEL
    name, reporter = short_name(dataset), Progress(progress)
    folder, series = Folder(out, f"{name}-rates", reporter), list[Series]()
    require_device(device, ["framenet-relu"])

    shipped = [] if refit else shipped_results(SHIPPED_RATES)
    protocol = Protocol(dataset, max(sizes), Context(device=device, progress=progress))
    runner = Runner(protocol, folder, resume, command, shipped)
    if "samples" in asked:
        series += against_samples(runner, resolved, sizes, level, repeats)
    if "parameters" in asked:
        series += against_parameters(runner, max(sizes), repeats)
    if {"outputs", "inputs"} & set(asked) and resolved.is_scalar:
        if resolved.mesh:
            reporter.say("Solving for the truncation errors.")
        truncations = Truncations(metadata, resolved, repeats)
        series += truncations.outputs() if "outputs" in asked else ()
        series += truncations.inputs() if "inputs" in asked else ()
    if not series:
        raise InputError(
            f"No study of {' or '.join(asked)} applies to {metadata.name}; leave out --studies, or "
            "see opbench leaderboard for the models' slopes."
        )
    measured = Rates(name, series, folder.open())
    folder.set_aside_unless_same(FILES, "rates.json", measured.as_json())
    measured.write()
    return measured
