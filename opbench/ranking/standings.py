"""From results to ranked rows: means over repeats, intervals, ties and fitted rates."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.special import stdtrit

from opbench.ranking import shipped
from opbench.ranking.results import Result, Setting
from opbench.ranking.slopes import Curve, Estimate
from opbench.store import Metadata

SAME_SCORE = 1e-9  # a relative difference that rounding can make


def _estimate(scores: Sequence[Any], metric: str, independent: bool) -> Estimate:
    """Several runs get Student's interval, on the logarithm.

    Runs that are not independent vary too little, so theirs is no narrower than their bootstrap's.
    """
    values = np.array([getattr(score, metric) for score in scores])
    low, high = np.mean([getattr(score, f"{metric}_interval") for score in scores], axis=0)
    mean = values.mean()
    if len(values) == 1:
        return Estimate(mean, low, high)
    spread = np.log(values + 1e-300).std(ddof=1) / np.sqrt(len(values))
    factor = np.exp(min(50, stdtrit(len(values) - 1, 0.975) * spread))
    if independent:
        return Estimate(mean, mean / factor, mean * factor)
    return Estimate(mean, min(low, mean / factor), max(high, mean * factor))


@dataclass
class Entry:
    """One model in one setting, over its repeats."""

    results: list[Result]
    rank: int | None = None
    tied: bool = False
    rate: float | None = None  # r in mse = C n^-r, over the board's sizes
    last_slope: float | None = None  # likewise between the largest ones, even where that is no rate

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def failure(self) -> str | None:
        """One failed repeat fails the row: the mean of the others would flatter it."""
        return next((result.failure for result in self.results if result.failure), None)

    @property
    def converged(self) -> bool:
        return all(result.converged for result in self.results)

    @property
    def is_unhurried(self) -> bool:
        """Whether no budget ended any of its fits."""
        return self.converged and not any(result.budget_name for result in self.results)

    @property
    def mse_floor(self) -> float:
        return self.first.score.mse_floor if self.first.score else 0

    @property
    def is_users(self) -> bool:
        return self.first.origin != "baseline"

    @property
    def has_independent_runs(self) -> bool:
        """Whether there are several, on different samples, that did not all give one score."""
        errors = [result.score.mse for result in self.results if result.score]
        differ = len(errors) > 1 and np.ptp(errors) > SAME_SCORE * max(errors)
        return bool(differ) and not any(result.reuses_samples for result in self.results)

    def estimate(self, metric: str, of: str = "score") -> Estimate | None:
        scores = [getattr(result, of) for result in self.results]
        return _estimate(scores, metric, self.has_independent_runs) if all(scores) else None

    @cached_property
    def mse(self) -> float:
        return self.error("mse")

    def error(self, metric: str) -> float:
        """Infinite if it failed, so that it comes last."""
        return estimate.value if (estimate := self.estimate(metric)) else np.inf

    def mean(self, field: str) -> float | None:
        values = [getattr(result, field) for result in self.results]
        return None if None in values else float(np.mean(values))

    def mean_score(self, figure: str) -> Any:
        """Over the repeats, of a figure of their scores that has no interval."""
        values = [getattr(result.score, figure, None) for result in self.results]
        return np.mean(cast(list[Any], values), 0) if all(values) else None

    def ties_with(self, other: "Entry") -> bool:
        """Welch's test at 5%, across independent runs. Others are not judged."""
        if not (self.has_independent_runs and other.has_independent_runs):
            return False
        from scipy.stats import ttest_ind  # slow to import, and one run has no need of it

        logs = [np.log([r.score.mse + 1e-300 for r in e.results if r.score]) for e in (self, other)]
        return bool(ttest_ind(*logs, equal_var=False).pvalue >= 0.05)


def least(entries: Sequence[Entry | None], metric: str) -> list[int]:
    """The places of those with the least error, if they have any rival."""
    errors = {k: own.error(metric) for k, own in enumerate(entries) if own and not own.failure}
    best = min(errors.values()) if len(errors) > 1 else None
    return [place for place, error in errors.items() if error == best]


def mixes_machines(entries: Collection[Entry]) -> bool:
    """Whether some times were measured here, and others ship."""
    timed = [entry for entry in entries if entry.mean("fit_seconds") is not None]
    return len({entry.first.is_shipped for entry in timed}) > 1


@dataclass
class Board:
    """The results of a leaderboard run. `print(board)` shows its tables."""

    metadata: Metadata
    results: list[Result]
    folder: Path
    expected: Sequence[str] = ()  # baselines that a table names where it lacks them
    shipped: Sequence[Result] = ()  # for this data in any setting, so that a table can say which

    @cached_property
    def standings(self) -> dict[Setting, list[Entry]]:
        """Each setting's entries, best first."""
        runs: dict[Setting, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
        for result in self.results:
            runs[result.setting][result.model].append(result)
        tests = list(dict.fromkeys([None, *(setting.test_on for setting in runs)]))
        settings = sorted(
            runs, key=lambda s: (s.noise.sigma, tests.index(s.test_on), s.test_grid or 0, s.n)
        )
        standings = {
            setting: _ranked([Entry(r) for r in runs[setting].values()]) for setting in settings
        }
        for _, series in itertools.groupby(settings, lambda setting: setting.series):
            entries = [entry for setting in series for entry in standings[setting]]
            _fit_rates(entries, self.metadata.label_mse)
        return standings

    @property
    def headline(self) -> dict[Setting, list[Entry]]:
        """The standings at the largest training size, for each noise level and test."""
        last = {setting.series: setting for setting in self.standings}
        return {setting: self.standings[setting] for setting in last.values()}

    @property
    def shown(self) -> dict[Setting, list[Entry]]:
        """The headline, and before it any smaller size that has more of the baselines."""
        settings = []
        for last in self.headline:
            series = [setting for setting in self.standings if setting.series == last.series]
            settings += [min(reversed(series), key=lambda own: len(self.missing(own))), last]
        return {setting: self.standings[setting] for setting in settings}

    def elsewhere(self, setting: Setting) -> list[str]:
        """Where the results ship that this setting lacks."""
        return shipped.elsewhere(self.missing(setting), setting, self.shipped)

    def missing(self, setting: Setting) -> list[str]:
        present = {entry.first.model for entry in self.standings[setting]}
        return [name for name in self.expected if name not in present]

    def __str__(self) -> str:
        from opbench.ranking.board_tables import as_text

        return as_text(self)

    def __repr__(self) -> str:
        return f"<opbench.Board {self.metadata.name}: {len(self.results)} results in {self.folder}>"

    def _repr_html_(self) -> str:
        from opbench.ranking.board_tables import tables

        return "".join(table.as_html() for table in tables(self))

    def as_json(self) -> str:
        from opbench.ranking.report import as_json

        return as_json(self)


def _ranked(entries: list[Entry]) -> list[Entry]:
    entries.sort(key=lambda entry: entry.mse)
    leader = None  # of the current group of ties, so that ties do not chain
    for place, entry in enumerate((entry for entry in entries if not entry.failure), start=1):
        if leader and entry.ties_with(leader):
            entry.rank, entry.tied, leader.tied = leader.rank, True, True
        else:
            entry.rank, leader = place, entry
    return entries


def _fit_rates(entries: list[Entry], label_floor: float) -> None:
    for model in {entry.first.model for entry in entries}:
        own = [entry for entry in entries if entry.first.model == model]
        if len(own) < 2 or not all(0 < entry.mse < np.inf for entry in own):
            continue
        sizes, errors = np.array([(entry.first.setting.n, entry.mse) for entry in own]).T
        curve = Curve(sizes, errors, max(label_floor, own[-1].mse_floor))
        is_rate = not curve.flaw and all(entry.is_unhurried for entry in own)
        for entry in own:
            entry.rate, entry.last_slope = curve.exponent if is_rate else None, curve.last_exponent
