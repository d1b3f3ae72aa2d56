"""What each command calls and prints."""

import json as jsonlib
import os
import shlex
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any

import opbench
from opbench import cache
from opbench.access import describe
from opbench.access.load import short_name
from opbench.base.launcher import is_first
from opbench.recipes import built_in, read_recipe
from opbench.recipes.files import parse_assignment


def list_recipes() -> None:
    names = built_in()
    for name in names:
        print(f"{name:<{max(map(len, names))}}  {read_recipe(name).description}")


def generate(set: Sequence[str] = (), **options: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    path = opbench.generate(set=dict(map(parse_assignment, set)), **options)
    if is_first():
        print(describe.written_text(path))


def _stop(number: int, _: object) -> None:
    """A store survives any kill, so leave at once, with no wait for threads or other ranks."""
    if is_first():
        os.write(
            2, b"\nopbench: Stopped. Finished blocks are kept; run the same command to go on.\n"
        )
    else:
        time.sleep(1)  # the launcher ends all ranks when one exits, and the first has yet to speak
    os._exit(128 + number)


def info(dataset: str, json: bool = False) -> None:
    print(jsonlib.dumps(describe.info(dataset), indent=2) if json else describe.info_text(dataset))


def verify(**options: Any) -> None:
    verdict = opbench.verify(**options)
    print(verdict)
    if not verdict:
        raise opbench.DamageError(verdict.remedy)


def plot(dataset: str, out: str | None = None, **options: Any) -> None:
    out = out or f"{short_name(dataset)}.png"
    opbench.plot(dataset, out, **options)
    print(out)


def export(**options: Any) -> None:
    print(*opbench.export(**options), sep="\n")


def card(**options: Any) -> None:
    print(*opbench.card(**options), sep="\n")


def import_fields(**options: Any) -> None:
    print(describe.written_text(opbench.import_fields(**options)))


def score(dataset: str, predictions: str, json: bool = False, **options: Any) -> None:
    with warnings.catch_warnings(record=True) as notices:
        result = opbench.score(predictions, dataset, **options)
    for notice in notices:
        print(f"opbench: {notice.message}", file=sys.stderr)
    print(result.model_dump_json(indent=2) if json else result)


def leaderboard(
    datasets: list[Any],
    model: Sequence[str] = (),
    model_arg: Sequence[str] = (),
    predictions: Sequence[str] = (),
    json: bool = False,
    **options: Any,
) -> None:
    board = opbench.leaderboard(
        datasets if len(datasets) > 1 else datasets[0],
        models=model,
        model_args=dict(map(parse_assignment, model_arg)),
        predictions={name: str(pattern) for name, pattern in map(parse_assignment, predictions)},
        command=_as_typed(),
        **options,
    )
    print(board.as_json() if json else f"{board}\n\nTables and figures are in {board.folder}")
    if failed := sum(bool(result.failure) for result in board.results):
        raise opbench.OpbenchError(
            f"{failed} of the {len(board.results)} results failed; their rows say why."
        )


def rates(json: bool = False, **options: Any) -> None:
    measured = opbench.rates(command=_as_typed(), **options)
    text = f"{measured}\n\nThe table and the figure are in {measured.folder}"
    print(measured.as_json() if json else text)


def _as_typed() -> str:
    return shlex.join(["opbench", *sys.argv[1:]])


def cache_list() -> None:
    print(f"The cache is {cache.folder()}")
    for path in cache.stores():
        print(f"  {path.name}  {describe.size_line(describe.describe(path))}")


def cache_fill(set: Sequence[str] = (), **options: Any) -> None:
    print(describe.written_text(cache.fill(set=dict(map(parse_assignment, set)), **options)))


def cache_clear(name: str | None) -> None:
    deleted = [f"Deleted {path}" for path in cache.clear(name)]
    print(*deleted or ["There was nothing to delete."], sep="\n")
