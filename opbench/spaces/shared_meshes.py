"""Many fields share a mesh. JSON data holds it once, under "meshes", and names it elsewhere."""

import json
from collections.abc import Callable
from typing import Any

import xxhash


def _changed(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, list):
        return [_changed(each, change) for each in data]
    if not isinstance(data, dict):
        return data
    # A problem's keys are its own.
    keys = {key: own if key == "problem" else _changed(own, change) for key, own in data.items()}
    is_owner = "kind" in data or "shape" in data
    return keys | (
        {"simplices": change(data["simplices"])} if is_owner and data.get("simplices") else {}
    )


def with_shared_meshes(data: dict[str, Any]) -> dict[str, Any]:
    meshes = {}

    def name(mesh: dict[str, Any]) -> str:
        key = xxhash.xxh3_64_hexdigest(json.dumps(mesh).encode())
        meshes[key] = mesh
        return key

    return dict(_changed(data, name)) | ({"meshes": meshes} if meshes else {})


def with_own_meshes(data: dict[str, Any]) -> dict[str, Any]:
    if "meshes" not in data:
        return data
    others = {key: own for key, own in data.items() if key != "meshes"}
    return dict(_changed(others, data["meshes"].get))
