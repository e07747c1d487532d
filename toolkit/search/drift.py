"""How an index's mapping differs from the one that the config asks for. Nothing here touches a server."""

from collections.abc import Iterator
from typing import Any

# The engine leaves out a parameter that has its default value, so most can be compared only where it shows them.
_DEFAULTS = {"type": "object", "analyzer": "default", "normalizer": "none", "index": True, "enabled": True}
_NOT_PARAMETERS = ("properties", "fields")


def unmapped_fields(wanted: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    """The properties that can simply be added."""
    added = {}
    for name, field in wanted.get("properties", {}).items():
        existing = _find_field(present, name)
        if existing is None:
            added[name] = field
            continue
        kind = existing.get("type", "object")
        inner = unmapped_fields(field, existing) if kind in ("object", "nested") else None
        if inner:
            added[name] = {"type": kind, "properties": inner}
    return added


def unmapped_paths(wanted: dict[str, Any], present: dict[str, Any]) -> list[str]:
    mapped = dict(fields_by_path(present))
    added = fields_by_path({"properties": unmapped_fields(wanted, present)})
    return [path for path, field in added if path not in mapped and "properties" not in field]


def conflicts(wanted: dict[str, Any], present: dict[str, Any]) -> Iterator[str]:
    """What only a new index can change."""
    mapped = dict(fields_by_path(present))
    for path, field in fields_by_path(wanted):
        if path not in mapped:
            continue
        actual = mapped[path]
        for parameter, value in (_derived_defaults(actual) | field).items():
            shown = actual.get(parameter, _DEFAULTS.get(parameter, value))
            is_plain = isinstance(value, str | bool) and isinstance(shown, str | bool)
            if parameter not in _NOT_PARAMETERS and is_plain and _spelled(value) != _spelled(shown):
                yield f"{path} has {parameter} {_spelled(shown)}, not {_spelled(value)}"
        for name in field.get("fields", {}).keys() - actual.get("fields", {}).keys():
            yield f"{path}.{name} is not mapped"


def analysis_conflicts(wanted: dict[str, Any], present: dict[str, Any]) -> Iterator[str]:
    """`wanted` is a create-index body's settings, and `present` an index's flat ones."""
    for name, value in flat_settings(wanted):
        if name.startswith("index.analysis.") and _as_list(value) != _as_list(present.get(name)):
            yield f"{name} differs"


def fields_by_path(mapping: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, field in mapping.get("properties", {}).items():
        # The engine drops a name's trailing dot.
        path = prefix + name.rstrip(".")
        yield path, field
        yield from fields_by_path(field, f"{path}.")
        yield from fields_by_path({"properties": field.get("fields", {})}, f"{path}.")


def _derived_defaults(actual: dict[str, Any]) -> dict[str, Any]:
    """The derived mapping sets these, so a file that ends them has changed the field without naming them."""
    defaults: dict[str, Any] = {"type": "object", "enabled": True}
    return defaults | {"ignore_malformed": False} if actual.get("type") == "date" else defaults


def _find_field(mapping: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The engine stores a dotted name as nested objects."""
    first, _, rest = name.partition(".")
    field: dict[str, Any] | None = mapping.get("properties", {}).get(first)
    return _find_field(field, rest) if field and rest else field


def flat_settings(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each under its full name, however it was written."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flat_settings(value, f"{prefix}{key}.")
        else:
            yield f"index.{(prefix + key).removeprefix('index.')}", value


def _as_list(value: Any) -> list[str]:
    return [_spelled(each) for each in (value if isinstance(value, list) else [value]) if each is not None]


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
