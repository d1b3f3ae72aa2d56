"""Which split a file holds, as far as its name and its folder say."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from opbench.errors import InputError

WORDS = {
    "train": r"train(?:ing)?",
    "val": r"val(?:idation|idate|id)?",
    "test": r"test(?:ing|s)?|tst",
}
GLUED_AFTER = r"(?:set|data|dataset|split)?"
# Held out, perhaps, but as which split? Or a split's word at the end of another, as in darcytest.
UNCLEAR = r"te|eval(uation)?|dev|(hold|held)(out)?|unseen|ood|.+(test|valid|validation)"
ENGLISH = r"(la|grea|fas|shor|sof|hot|flat|ligh|tigh|brigh|con)test|invalid"


def split_of_array(name: str, key: str) -> str | None:
    """If an array is named by this key and a split's word, as x_test, trainX or a/val/x are."""
    for split, word in WORDS.items():
        before, after = rf"(?i:{word})[/_. -]?", rf"[/_. -]?(?i:{word})"
        if re.fullmatch(rf"(.*/)?({before}{re.escape(key)}|{re.escape(key)}{after})", name):
            return split
    return None


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def splits_named(name: str) -> set[str]:
    """Those that the words of a name stand for, with "?" for one that is unclear."""
    named = set()
    for word in _words(name):
        own = {split for split in WORDS if re.fullmatch(f"(?:{WORDS[split]}){GLUED_AFTER}", word)}
        is_unclear = re.fullmatch(UNCLEAR, word) and not re.fullmatch(ENGLISH, word)
        named |= own or ({"?"} if is_unclear else set())
    return named


def short_names(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each path from the folder that all share, which says nothing of any one of them."""
    whole = {path: Path(os.path.abspath(path.expanduser())) for path in paths}
    shared = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
    return {path: whole[path].relative_to(shared) for path in paths}


def split_of(path: Path, short_name: Path) -> str:
    named = splits_named(str(short_name.with_suffix("")))
    if not named and re.fullmatch("|".join(WORDS.values()), path.parent.name.lower()):
        named = splits_named(path.parent.name)
    if len(named) > 1 or "?" in named:
        raise InputError(
            f"The name {path} does not make clear which split it holds; give it after --train, "
            "--val or --test."
        )
    return named.pop() if named else "train"


def without_split(name: str) -> tuple[str | None, str]:
    """The split that an array is named for, and the rest of its name, without any groups."""
    leaf = name.rpartition("/")[2].lower()
    for split, word in WORDS.items():
        rest = re.sub(rf"^({word})[_. -]|[_. -]({word})$", "", leaf)
        if rest != leaf or re.search(rf"(^|/)({word})/", name.lower()):
            return split, rest
    return None, leaf
