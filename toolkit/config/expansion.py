"""`${name}` in any string of the file, and the entities that a `for_each` stands for."""

import math
import os
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from toolkit.errors import ConfigError, did_you_mean

MAX_COMBINATIONS = 1000

Families = dict[str, tuple[str, ...]]
"""For each entity that has a `for_each`, the entities that it stands for."""

_PLACEHOLDER = re.compile(r"\$(?P<is_escaped>\$)?\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\})?")


def expand(raw: Mapping[str, Any]) -> tuple[dict[str, Any], Families]:
    """Whatever is not of the right form is left as it is, for the reader to refuse."""
    settings = {key: _filled(value, {}, key) for key, value in raw.items() if key != "entity"}
    declared = raw.get("entity", {})
    if not isinstance(declared, dict):
        return settings | {"entity": declared}, {}
    entities: dict[str, Any] = {}
    families: Families = {}
    for name, body in declared.items():
        members = _members(name, body)
        repeated = members.keys() & entities.keys()
        if repeated:
            raise ConfigError(
                f"two entities are named {min(repeated)}, one of them by a for_each. Rename one."
            )
        entities |= members
        if name not in members:
            families[name] = tuple(members)
    ambiguous = families.keys() & entities.keys()
    if ambiguous:
        raise ConfigError(f"{min(ambiguous)} names both an entity and a for_each of several. Rename one.")
    return settings | {"entity": entities}, families


def escaped(text: str) -> str:
    """Text that reads back as itself."""
    return text.replace("${", "$${")


def _members(name: str, body: Any) -> dict[str, Any]:
    place = f"entity.{name}"
    if not isinstance(body, dict) or "for_each" not in body:
        return {name: _filled(body, {}, place)}
    choices = _choices(_filled(body["for_each"], {}, f"{place}.for_each"), f"{place}.for_each")
    template = {key: value for key, value in body.items() if key != "for_each"}
    members = {
        "_".join([name, *values]): _filled(template, dict(zip(choices, values, strict=True)), place)
        for values in product(*choices.values())
    }
    if len(members) < math.prod(map(len, choices.values())):
        raise ConfigError(f"{place}.for_each gives two entities the same name. Remove the repeated value.")
    return members


def _choices(written: Any, place: str) -> dict[str, list[str]]:
    def is_list_of_values(values: Any) -> bool:
        return (
            isinstance(values, list) and bool(values) and all(type(value) in (str, int) for value in values)
        )

    if not (isinstance(written, dict) and written and all(map(is_list_of_values, written.values()))):
        raise ConfigError(
            f'{place} must hold lists of words or whole numbers, like {{ lang = ["en", "de"] }}.'
        )
    if math.prod(map(len, written.values())) > MAX_COMBINATIONS:
        raise ConfigError(f"{place} makes more entities than the limit of {MAX_COMBINATIONS:,}.")
    return {name: list(map(str, values)) for name, values in written.items()}


def _filled(part: Any, values: Mapping[str, str], place: str) -> Any:
    if isinstance(part, dict):
        return {
            _filled(key, values, place): _filled(inner, values, f"{place}.{key}")
            for key, inner in part.items()
        }
    if isinstance(part, list):
        return [_filled(inner, values, place) for inner in part]
    if isinstance(part, str):
        return _PLACEHOLDER.sub(lambda placeholder: _value_of(placeholder, values, place), part)
    return part


def _value_of(placeholder: re.Match[str], values: Mapping[str, str], place: str) -> str:
    """No message quotes the string, which may hold a password."""
    name, default = placeholder["name"], placeholder["default"]
    if placeholder["is_escaped"]:
        return placeholder[0][1:]
    if name is None:
        raise ConfigError(
            f"{place} has a ${{ that is not ${{NAME}} or ${{NAME:-default}}. For those two characters, write $${{."
        )
    if name in values:
        return values[name]
    # As in a shell, a variable that is set to nothing takes the default.
    value = os.environ.get(name) or default
    if value is None:
        hint = f" For a name of the for_each: {did_you_mean(name, values)}" if values else ""
        raise ConfigError(
            f"{place}: ${{{name}}} has no value. Set that variable, or write ${{{name}:-default}}.{hint}"
        )
    return value
