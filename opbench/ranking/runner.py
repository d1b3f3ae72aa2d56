"""Getting results: by running a model's `fit`, or by scoring its saved predictions."""

import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opbench.errors import InputError
from opbench.ranking import examples, identity
from opbench.ranking.folder import Folder
from opbench.ranking.models import Entrant, find_saved
from opbench.ranking.protocol import Protocol
from opbench.ranking.results import Result, Setting
from opbench.recipes.resolved import fingerprint
from opbench.spaces.grid import Placement
from opbench.store.writer import library_versions

# What NumPy and torch say of a dataset, or of its samples, in place of an array.
NO_ARRAY = r"dtype of dict|\bBlinded\b|'dict'"
USE_X = "fit and predict are given datasets, and not arrays; take inputs.x or inputs.on_grid().x."


def score_saved(
    protocol: Protocol,
    folder: Folder,
    name: str,
    pattern: str,
    settings: list[Setting],
    repeats: int,
    placement: Placement | None,
    transposed: bool | None,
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
        fields["reuses_samples"] = protocol.reuses_samples(setting.n, int(repeat or 0))
        side, dim = setting.test_grid, protocol.metadata.y.fields[0].space.dim
        exam = protocol.exam(setting)
        try:
            predictions = exam.read(file.path, (side,) * dim if side else None)
            fields |= exam.scores(predictions, [placement] if placement else [], transposed)
        except InputError as error:
            fields["failure"] = f"{file.path}: {error}"
        yield _result(folder, fields | {"seed": protocol.seed(int(repeat or 0))})


def _result(folder: Folder, fields: dict[str, Any]) -> Result:
    """The result, once the examples among its fields are kept."""
    shown = fields.pop("examples", lambda: None)
    result = Result(**fields)
    examples.save(folder.open(), result, shown)
    return result


def _recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        k: v if isinstance(v, str | int | bool | None) else repr(v) for k, v in arguments.items()
    }


def _key(name: str, setting: Setting, seed: int, recorded: dict[str, Any]) -> tuple[Any, ...]:
    return name, setting, seed, fingerprint(recorded)


class Runner:
    """Runs fits, and keeps each in a journal as soon as it ends."""

    def __init__(
        self,
        protocol: Protocol,
        folder: Folder,
        resume: bool,
        command: str | None,
        shipped: Sequence[Result] = (),
    ) -> None:
        self.protocol, self.folder, self.resume = protocol, folder, resume
        versions = library_versions("torch", "neuraloperator", "pytorch-optimizer")
        self.provenance = {"versions": versions, "command": command}
        self._shipped = {_key(r.model, r.setting, r.seed, r.arguments): r for r in shipped}
        self._earlier = {
            (*_key(r.model, r.setting, r.seed, r.arguments), code): r
            for r in (folder.recorded() if resume else ())
            if r.score
            for code in r.code
        }
        self._codes: dict[tuple[str, str], str] = {}

    def shipped(
        self, name: str, arguments: dict[str, Any], setting: Setting, repeat: int
    ) -> Result | None:
        seed = self.protocol.seed(repeat)
        return self._shipped.get(_key(name, setting, seed, _recorded(arguments)))

    def enter(
        self,
        name: str,
        origin: str,
        entrant: Entrant,
        arguments: dict[str, Any],
        cell: list[Setting],
        repeat: int,
    ) -> list[Result]:
        """A result for each setting of the cell, which differ in their tests alone."""
        first, seed, recorded = cell[0], self.protocol.seed(repeat), _recorded(arguments)

        context = self.protocol.context

        def digest() -> str:
            return identity.digest(
                [entrant.digest(), arguments, self.protocol.equation, context.budget]
            )

        # A function may change the values that it refers to, as by keeping a log.
        model = name, fingerprint(recorded)
        code = self._codes[model] = self._codes.get(model) or digest()
        keys = [(*_key(name, setting, seed, recorded), code) for setting in cell]
        known = [self._earlier[key] for key in keys if key in self._earlier]
        # A module that is imported by a computed name is found only by fitting.
        is_edited = any(identity.file_digests(result.files) != result.files for result in known)
        if len(known) == len(keys) and not is_edited:
            return known

        run = f"n{first.n}-sigma{first.noise.sigma:g}-repeat{repeat}"
        fit = fingerprint([first.model_dump(exclude={"test_grid"}), seed, code])
        trial = self.protocol.prepare(cell, repeat)
        workdir = self.folder.workdir(name, run, fit, self.resume and not is_edited)
        try:
            outcomes = self.protocol.run(entrant, arguments, trial, workdir)
        except (Exception, SystemExit) as error:
            advice = self.protocol.task.advice(self.protocol.metadata)
            outcomes = [{"failure": _failure(error, workdir, advice)}] * len(cell)
        common: dict[str, Any] = {
            "model": name,
            "origin": origin,
            "arguments": recorded,
            "code": tuple(dict.fromkeys([code, digest()])),
            "files": identity.file_digests(sorted(entrant.files)),
            "repeat": repeat,
            "seed": seed,
            "device": context.device,
            "reuses_samples": self.protocol.reuses_samples(first.n, repeat),
            **self.provenance,
        }
        pairs = zip(cell, outcomes, strict=True)
        done = [
            _result(self.folder, common | {"setting": setting} | fields)
            for setting, fields in pairs
        ]
        self.folder.record(done)
        self.folder.release(workdir)
        score = done[0].score
        outcome = f"relative L2 error {score.relative_l2:.2e}" if score else done[0].failure
        self.folder.progress.say(
            f"{name}, n = {first.n}, sigma = {first.noise.sigma:g}, repeat {repeat}: {outcome}"
        )
        return done


def _failure(error: BaseException, workdir: Path, advice: list[str]) -> str:
    path = workdir / "traceback.txt"
    workdir.mkdir(exist_ok=True)
    path.write_text(traceback.format_exc(), errors="replace")
    reason = f"{type(error).__name__}: {error}".partition("\n")[0][:400]
    likely = [USE_X] if re.search(NO_ARRAY, reason) else advice
    return " ".join([f"{reason} (see {path})", *likely])
