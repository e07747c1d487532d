"""A JSON Schema for toolkit.toml, made from the types that it is read into."""

from typing import Any

import msgspec

from toolkit.config.durations import Duration
from toolkit.config.settings import Config


def json_schema() -> dict[str, Any]:
    sections = msgspec.json.schema(Config, schema_hook=_custom_type)["$defs"]
    for section in sections.values():
        section["additionalProperties"] = False
        for key in section["properties"].values():
            # TOML has no null, and a default such as a section's is not written as it is held.
            key.pop("default", None)
    # A junction may be given by its table's name alone.
    sections["RelationConfig"]["properties"]["through"]["anyOf"].append({"type": "string"})
    top = sections.pop("Config")
    for not_in_the_file in ("path", "families"):
        del top["properties"][not_in_the_file]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **top,
        "title": "toolkit.toml",
        "required": [],
        "$defs": sections,
    }


def _custom_type(kind: type) -> dict[str, Any]:
    if kind is Duration:
        return {
            "type": ["string", "number"],
            "description": 'A length of time, such as "250ms", "30s" or "7d".',
        }
    return {"type": "string"}
