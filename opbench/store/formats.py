"""From metadata to a store's attributes and data hash, and back. See docs/store-format.md.

Format 1 is written wherever it suffices, so that earlier versions can read the store. Format 2 is
the live classes, without the keys that have their defaults. So a new key changes no hash.
"""

from typing import Any

from pydantic_core import to_json

from opbench.recipes import Resolved
from opbench.recipes.resolved import fingerprint
from opbench.spaces import Side
from opbench.spaces.shared_meshes import with_own_meshes, with_shared_meshes
from opbench.store import format1
from opbench.store.format1 import BeyondFormatError
from opbench.store.metadata import Metadata
from opbench.values import Value

LATEST = 2


def sparse(value: Any) -> Any:
    """As JSON data, without defaults. A `kind` stays, since it tells the class."""
    if isinstance(value, Value):
        given = value.model_dump(exclude_defaults=True).keys()
        return {key: sparse(own) for key, own in value if key in given or key == "kind"}
    if isinstance(value, dict):
        return {key: sparse(own) for key, own in value.items()}
    return [sparse(own) for own in value] if isinstance(value, tuple) else value


def read(attribute: dict[str, Any], details: dict[str, Any]) -> Metadata:
    if attribute.get("format") != LATEST:
        return format1.read(attribute, details)
    keys = {key: value for key, value in attribute.items() if key != "format"}
    return Metadata.model_validate(with_own_meshes(keys))


def write(metadata: Metadata) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes `opbench` and `opbench_details`."""
    try:
        return format1.write(metadata)
    except BeyondFormatError:
        return {"format": LATEST, **with_shared_meshes(sparse(metadata))}, {}


def every_key(metadata: Metadata) -> dict[str, Any]:
    """Both attributes in one, with the keys that a store leaves out."""
    try:
        attribute, details = format1.every_key(metadata)
        return attribute | details.model_dump(mode="json")
    except BeyondFormatError:
        errors = {
            "label_error": metadata.label_error,
            "truncation_error": metadata.truncation_error,
        }
        keys = with_shared_meshes(metadata.model_dump(mode="json"))
        keys.pop("meshes", None)
        return {"format": LATEST, **keys, **errors}


def data_hash(resolved: Resolved) -> str:
    try:
        return fingerprint(format1.hashed(resolved))
    except BeyondFormatError:
        # Which samples are checked one by one changes them only within the tolerance.
        return fingerprint(sparse(resolved.but(sensitivity=None, points=None, trusted_work=0)))


def hashed_sides(x: Side, y: Side) -> bytes:
    """What the data hash of an import covers, besides its samples."""
    try:
        return to_json(format1.hashed_sides(x, y))
    except BeyondFormatError:
        return to_json(sparse({"x": x, "y": y}))
