"""The baselines' results that ship: those for a run, and where the others are to be had."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from opbench.base.prose import listed
from opbench.ranking.results import SHIPPED_TASKS, Result, Setting, shipped_results
from opbench.store import Metadata


def of_dataset(metadata: Metadata) -> list[Result]:
    """In every task and setting."""
    results = [*shipped_results(), *shipped_results(SHIPPED_TASKS)]
    return [result for result in results if result.setting.data_hash == metadata.data_hash]


def for_run(
    shipped: Sequence[Result], settings: list[Setting], budget: str, baselines: list[str] | None
) -> list[Result]:
    return [
        result
        for result in shipped
        if result.setting in settings
        and result.budget_name in (None, budget)
        and (baselines is None or result.model in baselines)
    ]


def elsewhere(models: Iterable[str], asked: Setting, shipped: Sequence[Result]) -> list[str]:
    """Sentences that give, for each of these baselines, the nearest setting in which it ships."""
    comparable = [
        result
        for result in shipped
        if not result.setting.test_on
        and (result.setting.test_seed, result.setting.n_test) == (asked.test_seed, asked.n_test)
    ]
    places = defaultdict(list)
    for model in models:
        if own := [result for result in comparable if result.model == model]:
            nearest = min(own, key=lambda result: _distance(result.setting, asked))
            places[_place(nearest, asked)].append(model)
    return [f"Results for {listed(own).text} ship {place}." for place, own in places.items()]


def _distance(setting: Setting, asked: Setting) -> tuple[bool, float, int]:
    noise = abs(setting.noise.sigma - asked.noise.sigma)
    return setting.task != asked.task, noise, abs(setting.n - asked.n)


def _place(result: Result, asked: Setting) -> str:
    setting = result.setting
    flags = [f"--task {setting.task}"] if setting.task != asked.task else []
    for key in ("given", "sensors"):
        if getattr(asked, key) and getattr(setting, key) not in (None, getattr(asked, key)):
            flags.append(f"--{key} {getattr(setting, key)}")
    flags.append(f"--sizes {setting.n}")
    if setting.noise != asked.noise:
        flags.append(f"--sigma {setting.noise.sigma!r}")
    if setting.noise.sigma and setting.noise.kind != asked.noise.kind:
        flags.append(f"--noise {setting.noise.kind}")
    place = f"for {' '.join(flags)}"
    place += " without --train-grid" if asked.train_grid else ""
    place += " without --test-on" if asked.test_on else ""
    return place + (f", with the {result.budget_name} budget" if result.budget_name else "")
