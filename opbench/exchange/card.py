"""`opbench.card`: the files that a dataset needs to be published."""

import hashlib
import json
import os
from datetime import date
from pathlib import Path
from typing import Any

from opbench.access.describe import describe, info_text
from opbench.access.load import Location, names_recipe, short_name
from opbench.base.atomic import replacing
from opbench.errors import InputError
from opbench.exchange import croissant, methods, references
from opbench.exchange.exporting import require_new
from opbench.recipes.files import locate
from opbench.store import SPLITS, Metadata, Store

SIZE_CATEGORIES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")


def card(
    dataset: Location,
    out: str | os.PathLike[str] | None = None,
    *,
    licence: str | None = None,
    creator: str | None = None,
    url: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write README.md, croissant.json, methods.txt, methods.tex and references.bib.

    Returns their paths. For a recipe, which stands for its data, a copy of its file goes beside
    them.

    Args:
        dataset: A store, zipped or not, or a recipe's name or file.
        out: The folder to write. The default is NAME-card.
        licence: Of the data, as an SPDX name such as "CC-BY-4.0". Most hosts require one.
        creator: The person or the group that publishes it.
        url: The address of the folder in which the store or the recipe will lie.
        overwrite: Replace files that exist.
    """
    metadata = describe(dataset)
    if not any(metadata.sizes[split] for split in SPLITS):
        raise InputError(f"{dataset} is unfinished; run the command that began it again.")
    folder = Path(out or f"{short_name(dataset)}-card").expanduser()
    file = _file_of(dataset)
    publication = croissant.Publication(file, date.today().isoformat(), licence, creator, url)
    texts = {
        "README.md": _readme(dataset, metadata, publication),
        "croissant.json": json.dumps(croissant.described(metadata, publication), indent=2) + "\n",
        **references.files([methods.paragraph(metadata)]),
    }
    contents = {folder / name: text.encode() for name, text in texts.items()}
    if names_recipe(dataset):
        contents[folder / file.name] = locate(dataset).read_bytes()
    require_new(contents, overwrite)
    for path, content in contents.items():
        with replacing(path) as unfinished:
            unfinished.write_bytes(content)
    return list(contents)


def _file_of(dataset: Location) -> croissant.File:
    """The one that stands for the data. For a folder, that is its metadata."""
    if names_recipe(dataset):
        name, path, kind = f"{short_name(dataset)}.toml", locate(dataset), "application/toml"
    elif (path := Path(dataset).expanduser()).is_file():
        name, kind = path.name, "application/zip"
    else:
        digest = hashlib.sha256(Store(dataset).fetch("zarr.json")).hexdigest()
        name = Path(os.path.abspath(Store(dataset).location)).name
        return croissant.File(name, "application/json", digest, is_folder=True)
    with path.open("rb") as file:
        return croissant.File(name, kind, hashlib.file_digest(file, "sha256").hexdigest())


def _readme(dataset: Location, metadata: Metadata, publication: croissant.Publication) -> str:
    samples = sum(metadata.sizes[split] for split in SPLITS)
    front: dict[str, Any] = {
        "pretty_name": metadata.name,
        "license": publication.licence and publication.licence.lower(),
        "tags": ["operator-learning", "partial-differential-equations", "opbench"],
        "size_categories": [SIZE_CATEGORIES[min(max(len(str(samples)) - 3, 0), 5)]],
    }
    # JSON is YAML too, and keeps any name as text. So does a block that is indented.
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items() if value)
    facts = "".join(f"    {line}\n" for line in info_text(dataset).splitlines())
    notes = croissant.responsible_use(metadata)
    return f"""---
{header}---

# Dataset card

{facts}
## Loading

Install opbench, and then run:

    import opbench

    train = opbench.load({publication.file.name!r})
    test = opbench.load({publication.file.name!r}, "test")

## Methods

    {methods.paragraph(metadata).text}

## Uses and limits

{notes["rai:dataUseCases"]} {notes["rai:dataLimitations"]} {notes["rai:dataBiases"]}
"""
