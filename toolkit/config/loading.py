"""Find the config, read it, and name the place of whatever is wrong in it."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, get_args

import msgspec

from toolkit.config.durations import Duration, parse_duration
from toolkit.config.entities import (
    AncestorsConfig,
    EntityConfig,
    JunctionConfig,
    RelationConfig,
    TypeName,
    VectorConfig,
)
from toolkit.config.expansion import escaped, expand
from toolkit.config.rules import check_entities
from toolkit.config.settings import Config, DatabaseConfig, PollerConfig, SearchConfig
from toolkit.errors import ConfigError, did_you_mean

MAX_TREE_DEPTH = 20
MAX_FILE_BYTES = 10 * 2**20

_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "database": DatabaseConfig,
    "search": SearchConfig,
    "poller": PollerConfig,
    "through": JunctionConfig,
}
_NAMED_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "entity": EntityConfig,
    "one": RelationConfig,
    "many": RelationConfig,
    "vector": VectorConfig,
}
URL_VARIABLES = {"database": "TOOLKIT_DATABASE_URL", "search": "TOOLKIT_SEARCH_URL"}
_MAY_BE_ZERO = {"retention", "stuck_after"}


def config_path(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or os.environ.get("TOOLKIT_CONFIG") or "toolkit.toml")


def read_user_file(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise ConfigError(
            f"There is no config at {path}. Pass --config, set TOOLKIT_CONFIG, "
            "or start one with `toolkit scaffold TABLE`."
        )
    text = read_user_file(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise syntax_error(path, "TOML", text, error) from None


def syntax_error(path: Path, language: str, text: str, error: Exception) -> ConfigError:
    """Names the character, which may be invisible. The rest of its line could hold a password."""
    found = ""
    place = re.search(r"line (\d+),? column (\d+)", str(error))
    if place:
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        found = (
            f" There it has {character!r} ({unicodedata.name(character, 'unnamed').lower()})."
            if character
            else ""
        )
    return ConfigError(f"{path} is not valid {language}: {error if text.strip() else 'it is empty'}.{found}")


def load_config(given: str | os.PathLike[str] | None = None, *, servers_only: bool = False) -> Config:
    """With `servers_only`, the file may be absent or have no entity yet."""
    path = config_path(given)
    raw = {} if servers_only and not given and not path.exists() else read_toml(path)
    for section, variable in URL_VARIABLES.items():
        url = os.environ.get(variable)
        if url and isinstance(raw.setdefault(section, {}), dict):
            raw[section]["url"] = escaped(url)
    return config_from(raw, path, servers_only=servers_only)


def config_from(raw: dict[str, Any], path: Path, *, servers_only: bool = False) -> Config:
    try:
        settings, families = expand(raw)
        base_dir = path.absolute().parent / str(settings.pop("base_dir", ""))
        config = _SectionReader(base_dir).read(
            Config, settings, (), path=path, base_dir=base_dir, families=families
        )
        if not servers_only:
            check_entities(config)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config


class _SectionReader:
    """msgspec checks the values; this walk adds what it leaves out of its errors: the place and a hint."""

    def __init__(self, base_dir: Path) -> None:
        self._base_dir = base_dir

    def read[Section: msgspec.Struct](
        self, kind: type[Section], raw: object, place: tuple[str, ...], **fixed: Any
    ) -> Section:
        where = f"[{'.'.join(place)}]" if place else "the top level"
        if kind is JunctionConfig and isinstance(raw, str):
            raw = {"table": raw}
        if not isinstance(raw, dict):
            raise ConfigError(f"{where} must be a table of keys, not a {type(raw).__name__}.")
        if sum(part in ("one", "many") for part in place) > MAX_TREE_DEPTH:
            raise ConfigError(f"{where} is nested deeper than the limit of {MAX_TREE_DEPTH} relations.")
        known = {
            field.encode_name: field for field in msgspec.structs.fields(kind) if field.name not in fixed
        }
        unknown = raw.keys() - known.keys()
        if unknown:
            key = min(unknown)
            raise ConfigError(f"{where} has an unknown key {key!r}. {did_you_mean(key, known)}")
        missing = [name for name, field in known.items() if field.required and name not in raw]
        if missing:
            raise ConfigError(f"{where} needs the key {missing[0]!r}.")
        values = {
            known[key].name: self._value(known[key].type, value, (*place, key)) for key, value in raw.items()
        }
        return kind(**fixed, **values)

    def _value(self, kind: Any, raw: object, place: tuple[str, ...]) -> Any:
        key, dotted = place[-1], ".".join(place)
        if key in _SECTIONS:
            return self.read(_SECTIONS[key], raw, place)
        if key == "ancestors" and isinstance(raw, dict):
            return self.read(AncestorsConfig, raw, place)
        if key == "types" and isinstance(raw, dict):
            for name, type_name in raw.items():
                _require_choice(f"{dotted}.{name}", type_name, get_args(TypeName))
        if key == "require":
            _require_choice(dotted, raw, ("some", "none"))
        if key in _NAMED_SECTIONS:
            if not isinstance(raw, dict) or not all(isinstance(body, dict) for body in raw.values()):
                raise ConfigError(f"[{dotted}] needs a name: write [{dotted}.NAME].")
            return {name: self.read(_NAMED_SECTIONS[key], body, (*place, name)) for name, body in raw.items()}
        try:
            value = msgspec.convert(raw, kind, dec_hook=self._custom)
        except (msgspec.ValidationError, ConfigError) as error:
            raise ConfigError(f"{dotted}: {str(error).rstrip('.')}.") from None
        if isinstance(value, Duration) and not value and key not in _MAY_BE_ZERO:
            raise ConfigError(f"{dotted} must be longer than zero.")
        return value

    def _custom(self, kind: type, raw: object) -> object:
        return parse_duration(raw) if kind is Duration else self._base_dir / msgspec.convert(raw, str)


def _require_choice(place: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ConfigError(f"{place} cannot be {value!r}. Choose from: {', '.join(choices)}.")
