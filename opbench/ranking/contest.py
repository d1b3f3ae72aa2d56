"""Getting results: by running a model's `fit`, or by scoring its saved predictions."""

import os
import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opbench.errors import InputError
from opbench.ranking.entrants import Fit, find_saved
from opbench.ranking.protocol import Protocol
from opbench.ranking.results import JOURNAL, Result, Setting, read_results
from opbench.recipes.resolved import fingerprint
from opbench.store.writer import library_versions
from opbench_generators.progress import Progress


def score_saved(
    protocol: Protocol, name: str, pattern: str, settings: list[Setting], repeats: int
) -> Iterator[Result]:
    runs = [
        (s, {"n": s.n, "sigma": s.noise.sigma, "grid": s.test_grid, "repeat": repeat})
        for s in settings
        for repeat in range(repeats)
    ]
    varying = [key for key in ("n", "sigma", "grid") if len({run[key] for _, run in runs}) > 1]
    files = find_saved(name, pattern, varying)
    found = [
        (setting, run["repeat"], file)
        for setting, run in runs
        for file in files
        if file.is_for(**run) and ("repeat" in file.values or not run["repeat"])
    ]
    if not found:
        raise InputError(f"No file matches {pattern} at these sizes and noise levels; check it.")
    for setting, repeat, file in found:
        fields = {"model": name, "origin": "self-reported", "setting": setting, "repeat": repeat}
        side, dim = setting.test_grid, protocol.metadata.spaces.y.dim
        try:
            fields |= protocol.scores(file.path, (side,) * dim if side else None)
        except InputError as error:
            fields["failure"] = f"{file.path}: {error}"
        yield Result.model_validate(fields | {"seed": protocol.seed(int(repeat or 0))})


def results_folder(out: str | os.PathLike[str]) -> Path:
    folder = Path(out).expanduser()
    is_ours = folder.is_dir() and ((folder / JOURNAL).exists() or not any(folder.iterdir()))
    if folder.exists() and not is_ours:
        raise InputError(
            f"{folder} holds something other than a leaderboard or rates; choose another --out."
        )
    return folder


def _recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        k: v if isinstance(v, str | int | bool | None) else repr(v) for k, v in arguments.items()
    }


class Contest:
    """Runs fits, and keeps each in a journal as soon as it ends."""

    def __init__(
        self,
        protocol: Protocol,
        folder: Path,
        resume: bool,
        progress: Progress,
        command: str | None,
        known: Sequence[Result] = (),
    ) -> None:
        self.protocol, self.folder, self.progress = protocol, folder, progress
        versions = library_versions("torch", "neuraloperator")
        self.provenance = {"versions": versions, "command": command}
        earlier = [*known, *(read_results(folder / JOURNAL) if resume else ())]
        self.earlier = {
            (r.model, r.setting, r.seed, fingerprint(r.arguments)): r for r in earlier if r.score
        }

    def open(self) -> Path:
        """The folder, made and marked as ours."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / JOURNAL).touch()
        return self.folder

    def recall(
        self, name: str, arguments: dict[str, Any], cell: list[Setting], repeat: int
    ) -> list[Result]:
        """The results of this very fit, if they are known."""
        seed, digest = self.protocol.seed(repeat), fingerprint(_recorded(arguments))
        keys = [(name, setting, seed, digest) for setting in cell]
        return [self.earlier[key] for key in keys] if set(keys) <= self.earlier.keys() else []

    def enter(
        self,
        name: str,
        origin: str,
        fit: Fit,
        arguments: dict[str, Any],
        cell: list[Setting],
        repeat: int,
    ) -> list[Result]:
        if known := self.recall(name, arguments, cell, repeat):
            return known
        n, sigma = cell[0].n, cell[0].noise.sigma
        # A name is the user's text, so only its plain letters go into a path.
        plain = re.sub(r"[^\w-]", "_", name)[:40]
        label = plain if plain == name else f"{plain}-{fingerprint(name)[:6]}"
        workdir = self.open() / "work" / f"{label}-n{n}-sigma{sigma:g}-repeat{repeat}"
        train, inputs = self.protocol.prepare(cell, repeat, workdir)
        common: dict[str, Any] = {
            "model": name,
            "origin": origin,
            "arguments": _recorded(arguments),
        }
        common |= {"repeat": repeat, "seed": self.protocol.seed(repeat)} | self.provenance

        def results(outcomes: Any) -> list[Result]:
            pairs = zip(cell, outcomes, strict=True)
            return [Result.model_validate(common | {"setting": s} | fields) for s, fields in pairs]

        try:
            done = results(self.protocol.run(fit, arguments, train, inputs))
        except (Exception, SystemExit) as error:
            (workdir / "traceback.txt").write_text(traceback.format_exc(), errors="replace")
            reason = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            done = results([{"failure": f"{reason} (see {workdir / 'traceback.txt'})"}] * len(cell))
        if not any(workdir.iterdir()):
            workdir.rmdir()
        with (self.folder / JOURNAL).open("a", encoding="utf-8") as journal:
            journal.write("".join(f"\n{result.line}" for result in done).replace("\n\n", "\n"))
        score = done[0].score
        outcome = f"relative L2 error {score.relative_l2:.2e}" if score else done[0].failure
        self.progress.say(f"{name}, n = {n}, sigma = {sigma:g}, repeat {repeat}: {outcome}")
        return done
