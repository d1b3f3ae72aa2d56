"""The paragraphs that tell a paper's reader what a leaderboard's results were measured on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from opbench.base.prose import Prose, citation, joined, listed, maths, quoted, words
from opbench.baselines import BASELINES
from opbench.exchange import methods, references
from opbench.ranking.results import Result
from opbench.ranking.standings import Board
from opbench.ranking.tasks import TASKS

SCORES = (
    "The relative L2 error is the norm of a prediction's error divided by that of the truth, "
    "averaged over the test samples. The MSE is the mean squared error in the norm of the output "
    "space (the Y-norm). The 95% interval of a single run is a bootstrap over the test samples, "
    "and that of several runs is Student's interval for the logarithm of their errors."
)


def write(folder: Path, boards: Sequence[Board]) -> None:
    """A paragraph on each dataset and its experiment, and one on the scores and the models."""
    paragraphs = [joined([methods.making(b.metadata), *_experiment(b)]) for b in boards]
    results = [result for board in boards for result in board.results if result.score]
    paragraphs.append(joined([SCORES, *_baselines(results), *_provenance(results)]))
    for name, text in references.files(paragraphs).items():
        (folder / name).write_text(text, encoding="utf-8")


def _names(results: Iterable[Result]) -> Prose:
    return listed(map(quoted, dict.fromkeys(result.model for result in results)))


def _experiment(board: Board) -> list[Prose | str]:
    settings = [setting for setting in board.standings if not setting.test_on]
    first, noises = settings[0], dict.fromkeys(setting.noise for setting in settings)
    sizes = listed(f"{n:,}" for n in sorted({setting.n for setting in settings}))
    noise = listed(f"with {methods.noise_text(board.metadata, each)}" for each in noises)
    task = TASKS[first.task]
    sentences: list[Prose | str] = [
        f"The task is to {task.goal(first, len(board.metadata.y.times))}.",
        "Models were trained on "
        + maths("n")
        + " = "
        + sizes
        + " samples, "
        + noise
        + f" in {task.noisy_part}.",
        f"They were scored against the clean labels of {first.n_test:,} test samples.",
    ]
    if first.train_grid:
        grids = listed(dict.fromkeys(str(setting.test_grid) for setting in settings))
        seen = f"They saw values on a grid of {first.train_grid} points a side"
        sentences.append(f"{seen}, and were tested on " + grids + " points a side.")
    if others := dict.fromkeys(s.test_on for s in board.standings if s.test_on):
        sentences.append("Each fit was also tested on " + listed(map(quoted, others)) + ".")
    sentences += _runs(board)
    if symmetric := [result for result in board.results if result.uses_symmetries]:
        sentences.append("The dataset's symmetries were used by " + _names(symmetric) + ".")
    return sentences


def _runs(board: Board) -> list[Prose | str]:
    """Shipped results have their own number of repeats, which may not be the user's."""
    counts = defaultdict(set)
    for entries in board.standings.values():
        for entry in entries:
            counts[entry.first.model].add(len(entry.results))
    models = defaultdict(list)
    for model, own in counts.items():
        models[" to ".join(map(str, sorted({min(own), max(own)})))].append(quoted(model))
    if list(models) == ["1"]:
        return ["Each result is from one run."]
    groups = (f"{runs} runs for " + listed(own) for runs, own in models.items() if runs != "1")
    rest = ", and otherwise from one run" if "1" in models else ""
    drawn = board.metadata.origin.can_be_drawn_again
    samples = "new training samples" if drawn else "the next training samples, reused if need be,"
    return [
        "Each result is the mean of " + joined(groups, "; ") + f"{rest}.",
        f"Each run has {samples} and a new seed.",
    ]


def _baselines(results: list[Result]) -> list[Prose | str]:
    ours = [r for r in results if r.origin == "baseline" and r.model in BASELINES]
    families = defaultdict(list)
    for result in ours:
        families[BASELINES[result.model].in_words].append(result)
    if not families:
        return []
    described = (family + words(" (") + _names(own) + ")" for family, own in families.items())
    sentences: list[Prose | str] = [
        "The baselines, as opbench implements them, are " + listed(described) + "."
    ]
    if networks := [result for result in ours if BASELINES[result.model].needs]:
        budgets = listed(dict.fromkeys(str(result.budget_name) for result in networks))
        exceptions = dict.fromkeys(BASELINES[result.model].optimiser_note for result in networks)
        optimiser = "Those that are torch networks were trained by SOAP" + citation("vyas2024soap")
        optimiser = joined([optimiser, *filter(None, exceptions)], ", ")
        sentences.append(optimiser + ", for opbench's " + budgets + " budget of steps.")
    return sentences


def _provenance(results: list[Result]) -> list[Prose]:
    fitted = {result.model for result in results if not result.is_shipped}
    shipped = [result for result in results if result.is_shipped]
    shares = {
        "The": [result for result in shipped if result.model not in fitted],
        "Some": [result for result in shipped if result.model in fitted],
    }
    source = " are those that opbench distributes, and were timed on other machines."
    sentences = [
        f"{share} results of " + _names(own) + source for share, own in shares.items() if own
    ]
    if saved := [result for result in results if result.origin == "self-reported"]:
        sentences.append("The results of " + _names(saved) + " were scored from saved predictions.")
    return sentences
