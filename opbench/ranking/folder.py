"""The folder that a leaderboard or a study of rates is written to. No run loses another's files."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.ranking.results import JOURNAL, Result, read_results
from opbench.recipes.resolved import fingerprint


class Folder:
    def __init__(
        self, out: str | os.PathLike[str] | None, default: str, progress: Progress
    ) -> None:
        self.path, self.progress = Path(out or default).expanduser(), progress
        self.journal = self.path / JOURNAL
        # Nothing is written outside a folder that the user chose.
        self.earlier = self.path / "earlier" if out else self.path
        is_ours = self.path.is_dir() and (self.journal.exists() or not any(self.path.iterdir()))
        if self.path.exists() and not is_ours:
            raise InputError(
                f"{self.path} holds something other than a leaderboard or rates; choose another "
                "--out."
            )

    def open(self) -> Path:
        """The folder, made and marked as ours."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.journal.touch()
        return self.path

    def recorded(self) -> list[Result]:
        return list(read_results(self.journal, on_cut_line=self.progress.say))

    def record(self, results: Iterable[Result]) -> None:
        # The first line break ends whatever a killed run left of a line.
        with self.journal.open("a", encoding="utf-8") as journal:
            journal.write("\n" + "".join(result.line for result in results))

    def set_aside(self, names: Iterable[str]) -> None:
        """Move an earlier run's tables and figures to a numbered folder."""
        files = [self.path / name for name in names if (self.path / name).exists()]
        if not files:
            return
        numbered = (Path(f"{self.earlier}.{number}") for number in itertools.count(1))
        kept = next(path for path in numbered if not path.exists())
        kept.mkdir()
        for file in files:
            file.replace(kept / file.name)
        self.progress.say(f"The earlier tables and figures are kept in {kept}.")

    def set_aside_unless_same(self, names: Iterable[str], name: str, text: str) -> None:
        """They stay, to be written again, if the file of this name already has this text."""
        path = self.path / name
        if not path.exists() or path.read_bytes() != text.encode():
            self.set_aside(names)

    def workdir(self, model: str, run: str, fit: str, resume: bool) -> Path:
        """An empty folder for a fit, or on resuming, the last one that this very fit had."""
        # A name is the user's text, so only its plain letters go into a path.
        plain = re.sub(r"[^\w-]", "_", model)[:40]
        label = plain if plain == model else f"{plain}-{fingerprint(model)[:6]}"
        stem = self.open() / "work" / f"{label}-{run}"
        # Each has a marker, so a folder that the user deleted leaves no gap in the numbers.
        used = list(
            itertools.takewhile(lambda p: p.exists() or _marker(p).exists(), _numbered(stem))
        )
        own = [
            p for p in used if p.exists() and _marker(p).exists() and _marker(p).read_text() == fit
        ]
        if resume and own:
            return own[-1]
        path = next(itertools.islice(_numbered(stem), len(used), None))
        path.mkdir(parents=True)
        _marker(path).write_text(fit)
        return path

    def release(self, workdir: Path) -> None:
        if workdir.is_dir() and not any(workdir.iterdir()):
            workdir.rmdir()
            _marker(workdir).unlink()


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (Path(f"{path}-{number}") for number in itertools.count(2))


def _marker(workdir: Path) -> Path:
    """The file that says which fit a folder belongs to."""
    return workdir.with_name(f".{workdir.name}.fit")
