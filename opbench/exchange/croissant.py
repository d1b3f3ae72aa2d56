"""A dataset's metadata in MLCommons' Croissant format, with its fields on responsible use."""

from typing import Any, NamedTuple
from urllib.parse import quote

from opbench.exchange import methods, references
from opbench.store import Metadata

TERMS = [
    *("citeAs", "column", "containedIn", "equivalentProperty", "extract", "field", "fileObject"),
    *("fileProperty", "fileSet", "format", "includes", "isLiveDataset", "jsonPath", "key", "md5"),
    *("parentField", "path", "recordSet", "references", "regex", "repeated", "replace"),
    *("samplingRate", "separator", "source", "subField", "transform"),
]
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in TERMS},
}


class File(NamedTuple):
    name: str
    media_type: str
    sha256: str
    is_folder: bool = False  # the type and the digest are then those of its zarr.json


class Publication(NamedTuple):
    file: File
    date: str
    licence: str | None
    creator: str | None
    url: str | None


def responsible_use(metadata: Metadata) -> dict[str, Any]:
    """Of an import, only its publisher can know these things."""
    uses = {"rai:dataUseCases": "The data is for training and comparing operator models."}
    if not metadata.origin.problem:
        return uses | {
            "rai:dataLimitations": "The error of the labels is not known.",
            "rai:dataBiases": "The law of the inputs is not known.",
        }
    statements = uses | {
        "rai:dataLimitations": (
            f"The labels solve an idealised problem, with a relative error of about "
            f"{metadata.label_error:.1e}. A model's error cannot be measured below that."
        ),
        "rai:dataBiases": (
            "All the inputs come from one source, so a score says little about inputs unlike them."
        ),
        "rai:dataSocialImpact": "A model fitted to it is not validated for any real system.",
    }
    if metadata.origin.can_be_drawn_again:
        personal = "None. Every sample is made from random numbers."
        return statements | {
            "rai:personalSensitiveInformation": personal,
            "rai:hasSyntheticData": True,
        }
    return statements


def _distribution(publication: Publication) -> list[dict[str, Any]]:
    file, folder = publication.file, f"{publication.url.rstrip('/')}/" if publication.url else ""
    own = {
        "@type": "cr:FileObject",
        "@id": "data",
        "name": file.name,
        "contentUrl": folder + quote(file.name) + "/zarr.json" * file.is_folder,
        "encodingFormat": file.media_type,
        "sha256": file.sha256,
    }
    chunks = {
        "@type": "cr:FileSet",
        "@id": "chunks",
        "name": "chunks",
        "description": "The arrays of a Zarr store of version 3.",
        "encodingFormat": "application/octet-stream",
        "includes": f"{file.name}/**",
    }
    return [own, chunks] if file.is_folder else [own]


def _splits(metadata: Metadata) -> dict[str, Any]:
    """Croissant cannot point into Zarr's chunks, so it lists only how many samples there are."""
    kinds = {"name": "sc:Text", "samples": "sc:Integer"}
    return {
        "@type": "cr:RecordSet",
        "@id": "splits",
        "name": "splits",
        "key": {"@id": "splits/name"},
        "field": [
            {"@type": "cr:Field", "@id": f"splits/{name}", "name": name, "dataType": kind}
            for name, kind in kinds.items()
        ],
        "data": [{"splits/name": split, "splits/samples": n} for split, n in metadata.sizes if n],
    }


def described(metadata: Metadata, publication: Publication) -> dict[str, Any]:
    licence, paragraph = publication.licence, methods.paragraph(metadata)
    is_name = licence and "://" not in licence
    keys = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": metadata.name,
        "description": paragraph.text,
        "version": "1.0.0",
        "identifier": metadata.data_hash,
        "datePublished": publication.date,
        "license": f"https://spdx.org/licenses/{quote(str(licence))}.html" if is_name else licence,
        "creator": publication.creator
        and {"@type": "sc:Organization", "name": publication.creator},
        "url": publication.url,
        "citeAs": references.bibtex(paragraph.cited),
        "keywords": ["operator learning", "partial differential equations"],
        "distribution": _distribution(publication),
        "recordSet": [_splits(metadata)],
        "prov:wasGeneratedBy": {"@type": "prov:Activity", "description": paragraph.text},
        **responsible_use(metadata),
    }
    return {key: value for key, value in keys.items() if value}
