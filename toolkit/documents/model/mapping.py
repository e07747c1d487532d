"""The body that creates an entity's index: derived from the tree, with the user's file laid over it."""

import json
from pathlib import Path
from typing import Any

from toolkit.config.loading import read_user_file, syntax_error
from toolkit.documents.model.outputs import outputs
from toolkit.documents.model.tree import Node, routes
from toolkit.documents.model.types import SEARCHABLE_OBJECT
from toolkit.errors import ConfigError, did_you_mean

_ENGINE_DEPTH_LIMIT = 20
_BODY_KEYS = ("settings", "mappings", "aliases")


def index_body(root: Node, mapping_file: Path | None, vectors: dict[str, Any]) -> dict[str, Any]:
    # Without date detection, a text field that a transform adds cannot become a date by accident.
    derived: dict[str, Any] = {
        "mappings": {"date_detection": False, "properties": dict(outputs(root)) | vectors}
    }
    depth = max(map(len, routes(root))) + 1
    if depth > _ENGINE_DEPTH_LIMIT:
        derived["settings"] = {"index.mapping.depth.limit": depth}
    return _overlay(derived, _read_body(mapping_file)) if mapping_file else derived


def _overlay(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(below, dict) and not _retypes(below, value):
            merged[key] = _overlay(_without_silencers(below, value), value)
        else:
            merged[key] = _overlay({}, value) if isinstance(value, dict) else value
    return merged


def _without_silencers(field: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Drop the derived parameters under which the engine would silently ignore what the file asks for."""
    if field.get("ignore_malformed") is True and "format" in over:
        return {"type": field["type"]}
    is_opaque = field.get("enabled") is False or field == SEARCHABLE_OBJECT
    if is_opaque and over.keys() & {"properties", "dynamic"}:
        # Only the listed keys become searchable, so that stored JSON still cannot grow the mapping.
        return {"type": "object", "dynamic": False}
    return field


def _retypes(field: dict[str, Any], over: dict[str, Any]) -> bool:
    """A field given another type is replaced whole: the derived parameters would not fit it."""
    new_type = over.get("type")
    if not isinstance(new_type, str):
        return False
    return new_type not in (("object", "nested") if "properties" in field else (field.get("type"),))


def _read_body(path: Path) -> dict[str, Any]:
    text = read_user_file(path)
    try:
        body = json.loads(text, parse_constant=_NotJson)
    except (json.JSONDecodeError, RecursionError) as error:
        raise syntax_error(path, "JSON", text, error) from None
    if not isinstance(body, dict) or not all(isinstance(part, dict) for part in body.values()):
        raise ConfigError(f'{path} must be a create-index body, like {{"mappings": {{"properties": {{}}}}}}.')
    unknown = body.keys() - _BODY_KEYS
    if unknown:
        key = min(unknown)
        hint = 'Put it inside "mappings".' if key == "properties" else did_you_mean(key, _BODY_KEYS)
        raise ConfigError(f"{path} has an unknown key {key!r}. {hint}")
    _refuse_odd_values(path, body, "")
    return body


class _NotJson(str):
    """NaN or Infinity, which Python's parser accepts."""


def _refuse_odd_values(path: Path, part: Any, place: str) -> None:
    """A null in an object removes that key. Anywhere else the engine has no use for it."""
    if isinstance(part, _NotJson):
        raise ConfigError(f"{path}: {place} is {part}, which is not JSON. Write a number.")
    if isinstance(part, list):
        for number, item in enumerate(part):
            if item is None:
                raise ConfigError(f"{path}: {place}[{number}] is null. Remove it.")
            _refuse_odd_values(path, item, f"{place}[{number}]")
    elif isinstance(part, dict):
        for key, value in part.items():
            inner = f"{place}.{key}" if place else key
            if value is None and key == "type":
                raise ConfigError(f"{path}: {inner} is null. Name a type, or set the whole field to null.")
            _refuse_odd_values(path, value, inner)
